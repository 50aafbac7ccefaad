"""The only code that knows a device or a compiler. What `jit(vmap(f))` computes is the meaning of it all."""
