"""The training backends. All compute the same losses and gradients; `selection` chooses one."""
