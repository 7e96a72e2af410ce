# For automations.yaml, with isoline track ... --notify mqtt://user:password@broker/isoline/CAMERA
- alias: A camera saw movement
  mode: queued
  triggers:
    - trigger: mqtt
      topic: isoline/+
      value_template: "{{ value_json.kind }}"
      payload: start
  actions:
    - action: notify.notify
      data:
        message: >-
          Movement at the {{ trigger.topic.split('/')[-1] }},
          {{ as_datetime(trigger.payload_json.at).strftime('%H:%M') }}

- alias: A camera is lost
  mode: queued
  triggers:
    - trigger: mqtt
      topic: isoline/+
      value_template: "{{ value_json.kind }}"
      payload: lost
  actions:
    - action: notify.notify
      data:
        message: "The {{ trigger.topic.split('/')[-1] }} camera does not answer"
