"""A scheduled agent that goes on from where its last run ended.

In a crontab:  0 6 * * *  backstory run --name orders --project shop -- python scheduled_agent.py
Started by hand, it runs itself twice in that way.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

if brief_file := os.environ.get("BACKSTORY_BRIEF_FILE"):
    brief = Path(brief_file).read_text(encoding="utf-8")
    # An agent with a language model would put the brief into its prompt.
    last = re.search(r"Checked the orders up to number (\d+)", brief)
    print(f"Checked the orders up to number {int(last[1]) + 100 if last else 100}.")
else:
    backstory = [sys.executable, "-m", "backstory"]
    job = [*backstory, "run", "--name", "orders", "--project", "shop", "--", sys.executable, __file__]
    first, second = (subprocess.check_output(job, encoding="utf-8") for _ in range(2))
    print(first + second, end="")
    assert first != second, "The second run knows what the first one printed."
