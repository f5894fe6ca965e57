# The page takes the microphone and camera, so no container needs a device. It suits macOS and Windows.
services:
  capture-audio:
    profiles: [elsewhere]
  capture-video:
    profiles: [elsewhere]
  capture-coils:
    profiles: [elsewhere]
