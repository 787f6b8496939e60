"""One spelling for each algorithm. Only case and punctuation change: DoubleDQN and DDQN stay two names."""

import re
from functools import lru_cache

# fmt: off
KNOWN = (
    "A2C", "A3C", "ACER", "ACKTR", "APEX", "APPO", "ARS", "BC", "C51", "CQL", "CrossQ", "DDPG", "DDQN", "DoubleDQN",
    "DQN", "DreamerV3", "DRQN", "DuelingDQN", "DynaQ", "FQF", "GAIL", "GRPO", "IMPALA", "IQN", "MAPPO", "MARWIL",
    "MaskablePPO", "MO-QLearning", "MonteCarlo", "NoisyDQN", "NPG", "PER-DQN", "PG", "POCA", "PPG", "PPO", "PPO2",
    "PQN", "QLearning", "QR-DQN", "Rainbow", "RainbowDQN", "RecurrentPPO", "REDQ", "REINFORCE", "RLOO", "RPO", "SAC",
    "Sarsa", "SoftQ", "TD3", "TD3-BC", "TQC", "TRPO", "VPG",
)
# fmt: on


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).upper()


_SPELLINGS = {_letters(name): name for name in KNOWN}


@lru_cache(maxsize=1024)
def known_algorithm(name: str) -> str | None:
    """Return the spelling of `name` if the whole of it is a well-known algorithm."""
    return _SPELLINGS.get(_letters(name))


def spell_algorithm(name: str) -> str:
    """Return the shared spelling. A name that is not well known stays as it was written."""
    return known_algorithm(name) or name.strip()
