"""`/v1/realtime`: the part of OpenAI's Realtime protocol that speaks a given text."""
