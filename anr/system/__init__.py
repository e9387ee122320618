"""Every call that differs among operating systems. A port of anr's Python starts and ends here.

The server is the one exception, as it runs only on Linux. tests/test_package.py checks this.
"""
