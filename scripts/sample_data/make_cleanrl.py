"""Write the cleanrl test fixture: a short run of CleanRL's own dqn.py on CartPole-v1, with a saved model.

Run it in the environment of requirements/sb3-rllib.txt, after `pip install --no-deps cleanrl==1.2.0 gymnasium==0.29.1`.
The script prints every return, which is where tests/readers/test_cleanrl.py has its numbers from.
"""

import functools
import runpy
import sys

from cleanrl_utils.evals import dqn_eval
from common import FIXTURES, publish, scratch

ARGUMENTS = "--env-id CartPole-v1 --seed 71 --total-timesteps 1500 --learning-starts 500 --save-model"


def main() -> None:
    dqn_eval.evaluate = functools.partial(dqn_eval.evaluate, capture_video=False)
    sys.argv[1:] = ARGUMENTS.split()
    with scratch() as folder:
        runpy.run_module("cleanrl.dqn", run_name="__main__")
        for model in folder.rglob("*.cleanrl_model"):
            model.write_bytes(b"")
        publish(folder, FIXTURES / "cleanrl", stand_ins=True)


if __name__ == "__main__":
    main()
