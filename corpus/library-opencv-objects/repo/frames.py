import cv2
import numpy as np


class Frames:
    def __init__(self, corner_threshold):
        self.equaliser = cv2.createCLAHE(clipLimit=3.0, tileGridSize=(2, 2))
        self.corners = cv2.FastFeatureDetector_create(threshold=corner_threshold)

    def __len__(self):
        return 1

    def __getitem__(self, index):
        frame = self.equaliser.apply(np.zeros((8, 8), np.uint8))
        return frame.shape, self.equaliser.getClipLimit(), self.corners.getThreshold()
