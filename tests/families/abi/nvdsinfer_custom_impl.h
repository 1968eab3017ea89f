// The part of DeepStream's parser ABI that generated parsers use, declared for the tests.
// With BEFORE_9_0 defined, it is that of the releases whose boxes have no angle.
#pragma once
#include <string>
#include <vector>

enum NvDsInferDataType { FLOAT, HALF, INT8, INT32, INT64, UINT8 };

struct NvDsInferDims {
  unsigned int numDims, d[8], numElements;
};

struct NvDsInferLayerInfo {
  NvDsInferDataType dataType;
  NvDsInferDims inferDims;
  int bindingIndex;
  const char *layerName;
  void *buffer;
  int isInput;
};

struct NvDsInferNetworkInfo {
  unsigned int width, height, channels;
};

struct NvDsInferParseDetectionParams {
  unsigned int numClassesConfigured;
  std::vector<float> perClassPreclusterThreshold, perClassPostclusterThreshold;
};

struct NvDsInferObjectDetectionInfo {
  unsigned int classId;
  float left, top, width, height, detectionConfidence;
#ifndef BEFORE_9_0
  float rotation_angle;
#endif
};

struct NvDsInferInstanceMaskInfo {
  unsigned int classId;
  float left, top, width, height, detectionConfidence;
  float *mask;
  unsigned int mask_width, mask_height, mask_size;
};

struct NvDsInferAttribute {
  unsigned int attributeIndex, attributeValue;
  float attributeConfidence;
  char *attributeLabel;
};
