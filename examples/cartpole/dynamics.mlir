module @jit_step attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<4xf64>, %arg1: tensor<f64>) -> (tensor<4xf64> {jax.result_info = "result"}) {
    %0 = stablehlo.slice %arg0 [1:2] : (tensor<4xf64>) -> tensor<1xf64>
    %1 = stablehlo.reshape %0 : (tensor<1xf64>) -> tensor<f64>
    %2 = stablehlo.slice %arg0 [2:3] : (tensor<4xf64>) -> tensor<1xf64>
    %3 = stablehlo.reshape %2 : (tensor<1xf64>) -> tensor<f64>
    %4 = stablehlo.slice %arg0 [3:4] : (tensor<4xf64>) -> tensor<1xf64>
    %5 = stablehlo.reshape %4 : (tensor<1xf64>) -> tensor<f64>
    %6 = stablehlo.sine %1 : tensor<f64>
    %7 = stablehlo.cosine %1 : tensor<f64>
    %cst = stablehlo.constant dense<3.000000e-01> : tensor<f64>
    %8 = stablehlo.multiply %cst, %6 : tensor<f64>
    %9 = stablehlo.multiply %5, %5 : tensor<f64>
    %cst_0 = stablehlo.constant dense<6.000000e-01> : tensor<f64>
    %10 = stablehlo.multiply %cst_0, %9 : tensor<f64>
    %cst_1 = stablehlo.constant dense<9.810000e+00> : tensor<f64>
    %11 = stablehlo.multiply %cst_1, %7 : tensor<f64>
    %12 = stablehlo.subtract %10, %11 : tensor<f64>
    %13 = stablehlo.multiply %8, %12 : tensor<f64>
    %14 = stablehlo.add %arg1, %13 : tensor<f64>
    %15 = stablehlo.multiply %6, %6 : tensor<f64>
    %cst_2 = stablehlo.constant dense<3.000000e-01> : tensor<f64>
    %16 = stablehlo.multiply %cst_2, %15 : tensor<f64>
    %cst_3 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %17 = stablehlo.add %cst_3, %16 : tensor<f64>
    %18 = stablehlo.divide %14, %17 : tensor<f64>
    %cst_4 = stablehlo.constant dense<9.810000e+00> : tensor<f64>
    %19 = stablehlo.multiply %cst_4, %6 : tensor<f64>
    %20 = stablehlo.multiply %18, %7 : tensor<f64>
    %21 = stablehlo.subtract %19, %20 : tensor<f64>
    %cst_5 = stablehlo.constant dense<6.000000e-01> : tensor<f64>
    %22 = stablehlo.divide %21, %cst_5 : tensor<f64>
    %23 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %24 = stablehlo.broadcast_in_dim %5, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %25 = stablehlo.broadcast_in_dim %18, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %26 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %27 = stablehlo.concatenate %23, %24, %25, %26, dim = 0 : (tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>) -> tensor<4xf64>
    %cst_6 = stablehlo.constant dense<1.000000e-02> : tensor<f64>
    %28 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %29 = stablehlo.multiply %28, %27 : tensor<4xf64>
    %30 = stablehlo.add %arg0, %29 : tensor<4xf64>
    %31 = stablehlo.slice %30 [1:2] : (tensor<4xf64>) -> tensor<1xf64>
    %32 = stablehlo.reshape %31 : (tensor<1xf64>) -> tensor<f64>
    %33 = stablehlo.slice %30 [2:3] : (tensor<4xf64>) -> tensor<1xf64>
    %34 = stablehlo.reshape %33 : (tensor<1xf64>) -> tensor<f64>
    %35 = stablehlo.slice %30 [3:4] : (tensor<4xf64>) -> tensor<1xf64>
    %36 = stablehlo.reshape %35 : (tensor<1xf64>) -> tensor<f64>
    %37 = stablehlo.sine %32 : tensor<f64>
    %38 = stablehlo.cosine %32 : tensor<f64>
    %cst_7 = stablehlo.constant dense<3.000000e-01> : tensor<f64>
    %39 = stablehlo.multiply %cst_7, %37 : tensor<f64>
    %40 = stablehlo.multiply %36, %36 : tensor<f64>
    %cst_8 = stablehlo.constant dense<6.000000e-01> : tensor<f64>
    %41 = stablehlo.multiply %cst_8, %40 : tensor<f64>
    %cst_9 = stablehlo.constant dense<9.810000e+00> : tensor<f64>
    %42 = stablehlo.multiply %cst_9, %38 : tensor<f64>
    %43 = stablehlo.subtract %41, %42 : tensor<f64>
    %44 = stablehlo.multiply %39, %43 : tensor<f64>
    %45 = stablehlo.add %arg1, %44 : tensor<f64>
    %46 = stablehlo.multiply %37, %37 : tensor<f64>
    %cst_10 = stablehlo.constant dense<3.000000e-01> : tensor<f64>
    %47 = stablehlo.multiply %cst_10, %46 : tensor<f64>
    %cst_11 = stablehlo.constant dense<1.000000e+00> : tensor<f64>
    %48 = stablehlo.add %cst_11, %47 : tensor<f64>
    %49 = stablehlo.divide %45, %48 : tensor<f64>
    %cst_12 = stablehlo.constant dense<9.810000e+00> : tensor<f64>
    %50 = stablehlo.multiply %cst_12, %37 : tensor<f64>
    %51 = stablehlo.multiply %49, %38 : tensor<f64>
    %52 = stablehlo.subtract %50, %51 : tensor<f64>
    %cst_13 = stablehlo.constant dense<6.000000e-01> : tensor<f64>
    %53 = stablehlo.divide %52, %cst_13 : tensor<f64>
    %54 = stablehlo.broadcast_in_dim %34, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %55 = stablehlo.broadcast_in_dim %36, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %56 = stablehlo.broadcast_in_dim %49, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %57 = stablehlo.broadcast_in_dim %53, dims = [] : (tensor<f64>) -> tensor<1xf64>
    %58 = stablehlo.concatenate %54, %55, %56, %57, dim = 0 : (tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>) -> tensor<4xf64>
    %cst_14 = stablehlo.constant dense<2.000000e-02> : tensor<f64>
    %59 = stablehlo.broadcast_in_dim %cst_14, dims = [] : (tensor<f64>) -> tensor<4xf64>
    %60 = stablehlo.multiply %59, %58 : tensor<4xf64>
    %61 = stablehlo.add %arg0, %60 : tensor<4xf64>
    return %61 : tensor<4xf64>
  }
}
