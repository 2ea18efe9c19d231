# From conda-forge, whose PyTorch comes without CUDA.
channels: [conda-forge]
dependencies:
  - python=3.14
  - pytorch-cpu=2.10.0
  - torchvision=0.25.0
  - timm=1.0.27
  - pip
  - pip:
      - jax==0.10.2
      - scikit-image==0.26.0
      - torchax==0.0.13
