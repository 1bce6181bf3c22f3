target:
  python: models:agent

# A judge is a target too. With a real model:
#   judge: {chat: MODEL, base_url: URL, api_key: "${JUDGE_API_KEY}", params: {temperature: 0}}
judge:
  python: models:judge

cases:
  - id: late-parcel
    input: My parcel is a week late!
    checks:
      - contains: Friday
      - judge: Apologises, and says when the parcel will arrive.
        reference: Sorry for the delay. It arrives on Friday.
        label: apology
