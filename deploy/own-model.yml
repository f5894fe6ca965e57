# The model at MIDSAG_MODEL in place of the demo's.
x-model: &model
  volumes:
    - type: bind
      source: ${MIDSAG_MODEL:?set it to the model file}
      target: /speaker.midsag
      read_only: true
      bind: { create_host_path: false }

services:
  acoustic:
    <<: *model
    command: service acoustic --model /speaker.midsag --bus tcp://bus:7350
  face:
    <<: *model
    command: service face --model /speaker.midsag --bus tcp://bus:7350
  invert-audio:
    <<: *model
    command: service invert-audio --model /speaker.midsag --bus tcp://bus:7350
  invert-face:
    <<: *model
    command: service invert-face --model /speaker.midsag --bus tcp://bus:7350
  fusion:
    <<: *model
    command: service fusion --model /speaker.midsag --bus tcp://bus:7350
  trainer:
    <<: *model
    command: service trainer --model /speaker.midsag --bus tcp://bus:7350
  viewer:
    <<: *model
    command: service viewer --model /speaker.midsag --bus tcp://bus:7350 --host 0.0.0.0 ${MIDSAG_PROMPTS:+--prompts /prompts.txt}
