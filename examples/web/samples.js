// Each sample is a program and the text of its inputs.
export const samples = {
  "A dense layer": {
    inputs: ["[[0.1, 0.2, 0.3], [0.3, -0.2, -0.1]]", "[1, 2, 3]"],
    program: `// y = tanh(w x)
func.func @main(%w: tensor<2x3xf32> loc("w"), %x: tensor<3xf32> loc("x"))
    -> (tensor<2xf32> {jax.result_info = "y"}) {
  %wx = stablehlo.dot_general %w, %x, contracting_dims = [1] x [0]
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %y = stablehlo.tanh %wx : tensor<2xf32>
  return %y : tensor<2xf32>
}
`,
  },
  "Newton's method": {
    inputs: ["2"],
    program: `// Derivatives go through loops: this one's is 1 / (2 sqrt(a)).
!real = tensor<f64>
func.func @main(%a: !real loc("a")) -> (!real {jax.result_info = "root"}) {
  %half = stablehlo.constant dense<0.5> : !real
  %tolerance = stablehlo.constant dense<1.0e-14> : !real
  %root = stablehlo.while(%x = %a) : !real
  cond {
    %square = stablehlo.multiply %x, %x : !real
    %miss = stablehlo.subtract %square, %a : !real
    %share = stablehlo.divide %miss, %a : !real
    %size = stablehlo.abs %share : !real
    %more = stablehlo.compare GT, %size, %tolerance
        : (!real, !real) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %other = stablehlo.divide %a, %x : !real
    %sum = stablehlo.add %x, %other : !real
    %mean = stablehlo.multiply %half, %sum : !real
    stablehlo.return %mean : !real
  }
  return %root : !real
}
`,
  },
  "A dynamic size": {
    inputs: ["[3, 4, 12]"],
    program: `// The Euclidean norm. The input decides the size that is written "?".
func.func @main(%v: tensor<?xf64> loc("v"))
    -> (tensor<f64> {jax.result_info = "norm"}) {
  %squares = stablehlo.dot_general %v, %v, contracting_dims = [0] x [0]
      : (tensor<?xf64>, tensor<?xf64>) -> tensor<f64>
  %norm = stablehlo.sqrt %squares : tensor<f64>
  return %norm : tensor<f64>
}
`,
  },
  "A type error": {
    inputs: [],
    program: `// The transpose of a 2x3 matrix is not 2x3.
func.func @main(%m: tensor<2x3xf32> loc("m")) -> tensor<3x2xf32> {
  %t = stablehlo.transpose %m, dims = [1, 0]
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %t : tensor<3x2xf32>
}
`,
  },
};
