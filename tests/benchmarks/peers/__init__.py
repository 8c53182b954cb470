"""The same jobs done with other libraries, each in the fastest form that we found."""
