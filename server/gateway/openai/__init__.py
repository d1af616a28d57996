"""OpenAI's API for completions and chats."""
