"""The face job's peer, run by MediaPipe's own Python: prints its CPU seconds and the faces found in FRAMES.npy."""

import sys
import time

import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

clips, seconds, found = np.load(sys.argv[1]), 0.0, 0
for images in clips:
    with FaceMesh() as mesh:
        mesh.process(np.zeros_like(images[0]))  # its models load at the first frame
        start = time.process_time()
        found += sum(bool(mesh.process(image).multi_face_landmarks) for image in images)
        seconds += time.process_time() - start
print(seconds, found)
