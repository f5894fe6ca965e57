# The base model in place of the demo's. Add browser-capture.yml, linux-devices.yml or host-capture.yml for the input.
services:
  acoustic:
    command: service acoustic --model base --bus tcp://bus:7350
  face:
    command: service face --model base --bus tcp://bus:7350
  invert-audio:
    command: service invert-audio --model base --bus tcp://bus:7350
  invert-face:
    command: service invert-face --model base --bus tcp://bus:7350
  fusion:
    command: service fusion --model base --bus tcp://bus:7350
  trainer:
    command: service trainer --model base --bus tcp://bus:7350
  viewer:
    command: service viewer --model base --bus tcp://bus:7350 --host 0.0.0.0 ${MIDSAG_PROMPTS:+--prompts /prompts.txt}
