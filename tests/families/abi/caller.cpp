// Calls a parser as nvinfer would, behind a C interface that ctypes can use.
#include <cstdlib>

#include "nvdsinfer_custom_impl.h"

using Layers = std::vector<NvDsInferLayerInfo>;
using Network = NvDsInferNetworkInfo;
using Params = NvDsInferParseDetectionParams;
using Report = void (*)(const float *head, const float *mask, const char *label);

struct Call {
  void *function;
  const NvDsInferLayerInfo *layers;
  unsigned int layerCount, classes;
  float threshold;
  Network network;
  Report report;
  int *classMap;

  Layers layerList() const { return {layers, layers + layerCount}; }

  template <typename Object>
  bool detect(std::vector<Object> &objects) const {
    using Parse = bool (*)(const Layers &, const Network &, const Params &, std::vector<Object> &);
    const Params params = {classes, std::vector<float>(classes, threshold), {}};
    return reinterpret_cast<Parse>(function)(layerList(), network, params, objects);
  }
};

extern "C" bool call_detector(const Call *call) {
  std::vector<NvDsInferObjectDetectionInfo> objects;
  const bool ok = call->detect(objects);
  for (const auto &o : objects) {
    float head[8] = {float(o.classId), o.detectionConfidence, o.left, o.top, o.width, o.height};
#ifndef BEFORE_9_0
    head[6] = o.rotation_angle;
#endif
    call->report(head, nullptr, nullptr);
  }
  return ok;
}

extern "C" bool call_masks(const Call *call) {
  std::vector<NvDsInferInstanceMaskInfo> objects;
  bool ok = call->detect(objects);
  for (const auto &o : objects) {
    const float head[8] = {float(o.classId), o.detectionConfidence, o.left, o.top, o.width,
                           o.height, float(o.mask_height), float(o.mask_width)};
    ok &= o.mask_size == sizeof(float) * o.mask_height * o.mask_width;
    call->report(head, o.mask, nullptr);
    delete[] o.mask;
  }
  return ok;
}

extern "C" bool call_classifier(const Call *call) {
  using Parse = bool (*)(const Layers &, const Network &, float, std::vector<NvDsInferAttribute> &,
                         std::string &);
  std::vector<NvDsInferAttribute> attributes;
  std::string description;
  const bool ok = reinterpret_cast<Parse>(call->function)(call->layerList(), call->network,
                                                          call->threshold, attributes, description);
  for (const auto &a : attributes) {
    const float head[8] = {float(a.attributeValue), a.attributeConfidence};
    // nvinfer attaches nothing without a description.
    if (!description.empty()) call->report(head, nullptr, a.attributeLabel);
    std::free(a.attributeLabel);
  }
  return ok;
}

extern "C" bool call_segmentation(const Call *call) {
  using Parse = bool (*)(const Layers &, const Network &, float, unsigned int, int *, float *&);
  float *probabilities = nullptr;
  return reinterpret_cast<Parse>(call->function)(call->layerList(), call->network, call->threshold,
                                                 call->classes, call->classMap, probabilities);
}

extern "C" bool call_input_filler(const Call *call) {
  using Fill = bool (*)(const Layers &, const Network &, unsigned int);
  return reinterpret_cast<Fill>(call->function)(call->layerList(), call->network, 2);
}
