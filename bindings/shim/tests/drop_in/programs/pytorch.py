"""PyTorch's kernels, cuBLAS, streams and graphs, on whole numbers, so that there is only one right answer."""

import torch

torch.manual_seed(1)
left, right = torch.randint(-8, 8, (2, 256, 256)).float()
on_gpu = left.pin_memory().cuda(non_blocking=True)
assert torch.equal((on_gpu @ right.cuda()).cpu(), left @ right), "the product is wrong"

stream = torch.cuda.Stream()
stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(stream):
    sums = (on_gpu * 2 + 1).sum(dim=1).cpu()
assert torch.equal(sums, (left * 2 + 1).sum(dim=1)), "the sums are wrong"

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    on_gpu += 1
for _ in range(3):
    graph.replay()
assert torch.equal(on_gpu.cpu(), left + 3), "the graph's result is wrong"
print("exact")
