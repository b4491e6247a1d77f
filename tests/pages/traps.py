"""Names that mean something to a browser, a spreadsheet or LaTeX."""

NAMES = ["<script>", "=1+1", "a_b&c%"]
LABELS = {"more": "<script>", "less": "=1+1"}
TOKEN = "not-a-real-token-of-a-server"
