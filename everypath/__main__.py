import sys

from everypath.cli import main

sys.exit(main())
