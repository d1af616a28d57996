"""The one search loop and the strategies that it is handed."""
