# A Linux host's microphone and camera in place of the demo's files.
services:
  capture-audio:
    command: [service, capture-audio, --bus, "tcp://bus:7350", --source, "${MIDSAG_MICROPHONE:-default}"]
    devices: [/dev/snd]
    group_add: ["${MIDSAG_AUDIO_GROUP:-audio}"]
  capture-video:
    command: service capture-video --bus tcp://bus:7350 --source /dev/video0 --compress never
    devices: ["${MIDSAG_CAMERA:-/dev/video0}:/dev/video0"]
    group_add: ["${MIDSAG_VIDEO_GROUP:-video}"]
  capture-coils:
    profiles: [elsewhere]
