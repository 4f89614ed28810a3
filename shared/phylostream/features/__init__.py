"""From pixels to keypoints, descriptors and index entries."""
