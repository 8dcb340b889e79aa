"""What every test may assume of its process."""

import signal

# Under `nohup` or `&` these are ignored, and the commands that tests send them to would inherit that. A handler that
# does nothing is not inherited.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)
