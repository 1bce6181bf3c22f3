"""The HTML page. Python decides what it holds and writes every figure, and the scripts lay that out as text nodes."""
