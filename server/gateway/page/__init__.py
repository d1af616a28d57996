"""The page at / and /ui. `static/` runs in the browser, from `main.js`, and `api.py` answers its calls."""
