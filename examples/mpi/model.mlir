// A network of 32 tanh units. Each example is two coordinates and a 1, which stands in for a bias.
!hidden = tensor<3x32xf32>
!output = tensor<32xf32>

// The sum of the squared errors on one rank's share of the examples, whose number is known only at run time.
func.func @loss(%hidden: !hidden, %output: !output, %x: tensor<?x3xf32>, %y: tensor<?xf32>) -> tensor<f32> {
  %0 = stablehlo.dot_general %x, %hidden, contracting_dims = [1] x [0] : (tensor<?x3xf32>, !hidden) -> tensor<?x32xf32>
  %1 = stablehlo.tanh %0 : tensor<?x32xf32>
  %2 = stablehlo.dot_general %1, %output, contracting_dims = [1] x [0] : (tensor<?x32xf32>, !output) -> tensor<?xf32>
  %3 = stablehlo.subtract %2, %y : tensor<?xf32>
  %4 = stablehlo.dot_general %3, %3, contracting_dims = [0] x [0] : (tensor<?xf32>, tensor<?xf32>) -> tensor<f32>
  return %4 : tensor<f32>
}

// Sums each rank's loss and gradients over all ranks, and moves the weights downhill in place.
func.func @descend(%hidden: !hidden {tf.aliasing_output = 0 : i32}, %output: !output {tf.aliasing_output = 1 : i32},
                   %loss: tensor<f32>, %d_hidden: !hidden, %d_output: !output, %rate: tensor<f32>)
    -> (!hidden, !output, tensor<f32>) {
  %sums:3 = "stablehlo.all_reduce"(%loss, %d_hidden, %d_output) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<f32>, !hidden, !output) -> (tensor<f32>, !hidden, !output)
  %0 = stablehlo.broadcast_in_dim %rate, dims = [] : (tensor<f32>) -> !hidden
  %1 = stablehlo.multiply %0, %sums#1 : !hidden
  %2 = stablehlo.subtract %hidden, %1 : !hidden
  %3 = stablehlo.broadcast_in_dim %rate, dims = [] : (tensor<f32>) -> !output
  %4 = stablehlo.multiply %3, %sums#2 : !output
  %5 = stablehlo.subtract %output, %4 : !output
  return %2, %5, %sums#0 : !hidden, !output, tensor<f32>
}
