"""How things are written in a manifest: YAML, values, options, paths, patterns and templates."""
