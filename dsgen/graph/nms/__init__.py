"""The boxes and scores that an NMS inside a graph chooses from."""

CUT_BOXES, CUT_SCORES, CUT_CLASSES = "nms_boxes", "nms_scores", "nms_classes"
CUT_EXTRAS, CUT_PROTOTYPES = "nms_extras", "nms_prototypes"
