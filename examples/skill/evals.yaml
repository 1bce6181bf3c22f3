# Does the skill fire when it should, and not otherwise?
# To see it go red, add "or a summary" to the description in repo/.claude/skills/release-notes/SKILL.md.
target:
  # For the real one: claude -p --output-format stream-json --verbose --allowedTools Skill
  command: python3 coder.py

world:
  files: repo

cases:
  - id: fires/release-notes
    input: Write the release notes for 1.2.
    checks: &fires
      - {tool_called: Skill, with: {skill: release-notes}, failed: false}

  - id: fires/changelog
    input: Put the new tax in the changelog.
    checks: *fires

  # The best of these are near misses.
  - id: quiet/summary
    input: Give me a summary of CHANGES.md.
    checks: &quiet
      - {tool_not_called: Skill, with: {skill: release-notes}}

  - id: quiet/question
    input: Which files are there?
    checks: *quiet
