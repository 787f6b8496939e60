"""The names that `configs.parameter` gives to the same setting in different trainers."""

SHARED_NAMES = {
    "learning_rate": ("lr",),
    "actor_learning_rate": ("actor_lr", "pi_lr", "policy_lr"),
    "critic_learning_rate": ("critic_lr", "vf_lr", "q_lr"),
    "gamma": ("discount", "discount_factor"),
    "gae_lambda": ("lambd", "lam", "lambda", "lambda_"),
    "batch_size": (),
    "buffer_size": ("replay_size", "memory_capacity"),
    "clip_range": ("clip_coef", "clip_param", "clip_ratio", "eps_clip"),
    "entropy_coefficient": ("ent_coef", "entropy_coef", "entropy_coeff"),
    "value_coefficient": ("vf_coef", "vf_loss_coeff", "critic_loss_coef"),
    "update_epochs": ("n_epochs", "num_epoch", "num_epochs", "num_sgd_iter", "k_epochs"),
    "target_update_interval": ("target_update", "target_network_frequency", "target_network_update_freq"),
    "hidden_units": ("hidden_dim", "hidden_size"),
    "tau": ("soft_tau",),
    "learning_starts": ("buffer_init_steps",),
    "max_grad_norm": ("grad_clip",),
    "seed": (),
}
"""Each shared name, and the trainers' other words for it."""
