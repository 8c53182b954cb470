"""From a table of messages to a table of weakly labelled texts. It knows no folders."""
