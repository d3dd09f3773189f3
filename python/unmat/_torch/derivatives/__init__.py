"""Derivatives of any order and in both modes, each traced and compiled as one more program.

    e = energy(x)                              AOTAutograd's forward, as for any training step
    (f,) = grad(e, x, create_graph=True)       the program `vjp(energy)`, of x and the cotangent
    f.square().sum().backward()                AOTAutograd's backward of that program

A derivative is compiled like any graph, so it can be differentiated in its turn.

forms          forms of the ops whose derivatives PyTorch cannot differentiate
effects        what a graph does besides giving results
noise          gives a second run of a graph the random numbers of the first
linearity      whether a graph is linear in some of its inputs
own_gradients  whether a hook or a custom backward has eager's second derivative
transforms     the VJP, the JVP and the batched form of a function
programs       a pure function that compiles itself, and has programs for its derivatives
replay         a graph as a program, or the reason why it is none
callers        whether the calling code shows that it will ask for a second derivative
backward       takes over AOTAutograd's backward when that has to be differentiable
tracing        lets Dynamo trace `autograd.grad`, dual tensors and calls under `torch.func`
"""
