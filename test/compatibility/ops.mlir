// RUN: tazza-opt %s | tazza-opt -o /dev/null

// Every op that a program may hold, as released. Stored files look like this
// one, so add to it, and never change what is here. test_compatibility.py runs
// each function.

func.func @arithmetic(%a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>) {
  %add = tazza.add %a, %b : tensor<4xf32>
  %subtract = tazza.subtract %a, %b : tensor<4xf32>
  %multiply = tazza.multiply %a, %b : tensor<4xf32>
  %divide = tazza.divide %a, %b : tensor<4xf32>
  %floor_divide = tazza.floor_divide %a, %b : tensor<4xf32>
  %remainder = tazza.remainder %a, %b : tensor<4xf32>
  %maximum = tazza.maximum %a, %b : tensor<4xf32>
  %minimum = tazza.minimum %a, %b : tensor<4xf32>
  %negative = tazza.negative %a : tensor<4xf32>
  %abs = tazza.abs %a : tensor<4xf32>
  %floor = tazza.floor %a : tensor<4xf32>
  %ceil = tazza.ceil %a : tensor<4xf32>
  %round = tazza.round %a : tensor<4xf32>
  %fma = tazza.fma %a, %b, %a : tensor<4xf32>
  %sign = tazza.sign %a : (tensor<4xf32>) -> tensor<4xf32>
  %relu = tazza.relu %a : (tensor<4xf32>) -> tensor<4xf32>
  %clip = tazza.clip %b, %floor, %abs
      : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %add, %subtract, %multiply, %divide, %floor_divide, %remainder,
      %maximum, %minimum, %negative, %abs, %floor, %ceil, %round, %fma, %sign,
      %relu, %clip
      : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>
}

func.func @math(%x: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %sqrt = tazza.sqrt %x : tensor<4xf32>
  %exp = tazza.exp %x : tensor<4xf32>
  %expm1 = tazza.expm1 %x : tensor<4xf32>
  %log = tazza.log %x : tensor<4xf32>
  %log1p = tazza.log1p %x : tensor<4xf32>
  %sin = tazza.sin %x : tensor<4xf32>
  %cos = tazza.cos %x : tensor<4xf32>
  %tanh = tazza.tanh %x : tensor<4xf32>
  %erf = tazza.erf %x : tensor<4xf32>
  %power = tazza.power %x, %x : tensor<4xf32>
  %rsqrt = tazza.rsqrt %x : (tensor<4xf32>) -> tensor<4xf32>
  %sigmoid = tazza.sigmoid %x : (tensor<4xf32>) -> tensor<4xf32>
  return %sqrt, %exp, %expm1, %log, %log1p, %sin, %cos, %tanh, %erf, %power,
      %rsqrt, %sigmoid
      : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

func.func @bits(%a: tensor<4xi32>, %b: tensor<4xi32>)
    -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>,
        tensor<4xi32>, tensor<4xi32>, tensor<4xui8>, tensor<4xui32>) {
  %bitwise_and = tazza.bitwise_and %a, %b : tensor<4xi32>
  %bitwise_or = tazza.bitwise_or %a, %b : tensor<4xi32>
  %bitwise_xor = tazza.bitwise_xor %a, %b : tensor<4xi32>
  %left_shift = tazza.left_shift %a, %b : tensor<4xi32>
  %right_shift = tazza.right_shift %a, %b : tensor<4xi32>
  %invert = tazza.invert %a : tensor<4xi32>
  %cast = tazza.cast %a to ui8 : (tensor<4xi32>) -> tensor<4xui8>
  %bitcast = tazza.bitcast %a to ui32 : (tensor<4xi32>) -> tensor<4xui32>
  return %bitwise_and, %bitwise_or, %bitwise_xor, %left_shift, %right_shift,
      %invert, %cast, %bitcast
      : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>,
        tensor<4xi32>, tensor<4xi32>, tensor<4xui8>, tensor<4xui32>
}

func.func @logic(%a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>,
        tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>) {
  %eq = tazza.compare <eq> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %ne = tazza.compare <ne> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %lt = tazza.compare <lt> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %le = tazza.compare <le> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %gt = tazza.compare <gt> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %ge = tazza.compare <ge> %a, %b
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %isnan = tazza.isnan %a : (tensor<4xf32>) -> tensor<4xi1>
  %isfinite = tazza.isfinite %a : (tensor<4xf32>) -> tensor<4xi1>
  %where = tazza.where %lt, %a, %b
      : (tensor<4xi1>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %eq, %ne, %lt, %le, %gt, %ge, %isnan, %isfinite, %where
      : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xi1>,
        tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>
}

func.func @reductions(%x: tensor<2x3xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>,
        tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2xi64>,
        tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %sum = tazza.reduce <sum> %x along [1] : tensor<2x3xf32> -> tensor<2xf32>
  %prod = tazza.reduce <prod> %x along [1] : tensor<2x3xf32> -> tensor<2xf32>
  %max = tazza.reduce <max> %x along [1] : tensor<2x3xf32> -> tensor<2xf32>
  %min = tazza.reduce <min> %x along [1] : tensor<2x3xf32> -> tensor<2xf32>
  %mean = tazza.mean %x {axes = array<i64: 1>}
      : (tensor<2x3xf32>) -> tensor<2xf32>
  %var = tazza.var %x {axes = array<i64: 1>, ddof = 1}
      : (tensor<2x3xf32>) -> tensor<2xf32>
  %argmax = tazza.argmax %x {axis = 1} : (tensor<2x3xf32>) -> tensor<2xi64>
  %argmin = tazza.argmin %x {axis = 1} : (tensor<2x3xf32>) -> tensor<2xi64>
  %softmax = tazza.softmax %x {axes = array<i64: 1>}
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %log_softmax = tazza.log_softmax %x {axes = array<i64: 1>}
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %scan = tazza.scan %x along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
  %back = tazza.scan %x along [1] {reverse} : tensor<2x3xf32> -> tensor<2x3xf32>
  return %sum, %prod, %max, %min, %mean, %var, %argmax, %argmin, %softmax,
      %log_softmax, %scan, %back
      : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>,
        tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2xi64>,
        tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>
}

func.func @shapes(%x: tensor<?x3xf32>, %size: tensor<i64>)
    -> (tensor<i64>, tensor<f32>, tensor<?x3xi64>, tensor<?x2x3xf32>,
        tensor<3x?xf32>, tensor<3x?xf32>, tensor<?x3xf32>, tensor<?x2xf32>,
        tensor<?x3xf32>, tensor<?x4xf32>, tensor<?x6xf32>, tensor<?x6xf32>,
        tensor<?x6xf32>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf32>
  %n = tazza.to_size %size : tensor<i64>
  %fits = arith.cmpi sle, %n, %rows : index
  tazza.check %fits, <value> "{} rows are too many" (%n)
  %count = tazza.from_size %rows : tensor<i64>
  %nine = tazza.constant dense<9.0> : tensor<f32>
  %iota = tazza.iota [%n, 3] : tensor<?x3xi64>
  %broadcast = tazza.broadcast %x along [0, 2] to [%rows, 2, 3]
      : tensor<?x3xf32> -> tensor<?x2x3xf32>
  %reshape = tazza.reshape %x to [3, %rows] : tensor<?x3xf32> -> tensor<3x?xf32>
  %transpose = tazza.transpose %x by [1, 0] : tensor<?x3xf32> -> tensor<3x?xf32>
  %flip = tazza.flip %x along [1] : tensor<?x3xf32> -> tensor<?x3xf32>
  %slice = tazza.slice %x offsets [1, 0] sizes [%n, 2] steps [1, 2]
      : tensor<?x3xf32> -> tensor<?x2xf32>
  %concatenate = tazza.concatenate %x, %flip along 0
      : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  %pad = tazza.pad %x with %nine low [0, 1] high [%n, 0]
      : (tensor<?x3xf32>, tensor<f32>) -> tensor<?x4xf32>
  %edge = tazza.pad_border %x
      {mode = "edge", low = array<i64: 0, 2>, high = array<i64: 0, 1>}
      : (tensor<?x3xf32>) -> tensor<?x6xf32>
  %reflect = tazza.pad_border %x
      {mode = "reflect", low = array<i64: 0, 2>, high = array<i64: 0, 1>}
      : (tensor<?x3xf32>) -> tensor<?x6xf32>
  %symmetric = tazza.pad_border %x
      {mode = "symmetric", low = array<i64: 0, 2>, high = array<i64: 0, 1>}
      : (tensor<?x3xf32>) -> tensor<?x6xf32>
  return %count, %nine, %iota, %broadcast, %reshape, %transpose, %flip, %slice,
      %concatenate, %pad, %edge, %reflect, %symmetric
      : tensor<i64>, tensor<f32>, tensor<?x3xi64>, tensor<?x2x3xf32>,
        tensor<3x?xf32>, tensor<3x?xf32>, tensor<?x3xf32>, tensor<?x2xf32>,
        tensor<?x3xf32>, tensor<?x4xf32>, tensor<?x6xf32>, tensor<?x6xf32>,
        tensor<?x6xf32>
}

func.func @indexing(%x: tensor<2x3xf32>, %indices: tensor<2xi64>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<1x?x3xf64>, tensor<?xf32>) {
  %c3 = arith.constant 3 : index
  %ends = tazza.constant dense<[1, 3]> : tensor<2xi64>
  %wide = tazza.cast %x to f64 : (tensor<2x3xf32>) -> tensor<2x3xf64>
  %terms = tazza.reshape %wide to [1, 2, 3]
      : tensor<2x3xf64> -> tensor<1x2x3xf64>
  %gather = tazza.gather %x[%indices] along 1
      : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<2x2xf32>
  %take = tazza.take %x, %indices {axis = 1}
      : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<2x2xf32>
  %scatter = tazza.scatter_add %terms, %indices, %c3
      : (tensor<1x2x3xf64>, tensor<2xi64>, index) -> tensor<1x?x3xf64>
  %join = tazza.join_rows %x, %ends, %c3
      : (tensor<2x3xf32>, tensor<2xi64>, index) -> tensor<?xf32>
  return %gather, %take, %scatter, %join
      : tensor<2x2xf32>, tensor<2x2xf32>, tensor<1x?x3xf64>, tensor<?xf32>
}

func.func @channels(%x: tensor<?x4x4xf32>, %a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<?x4x4xf32>, tensor<?x4x4xf32>, tensor<?x4x4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<?x4x4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<?x4x4xf32>) {
  %affine = tazza.affine_channel %x, %a, %b
      : (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4x4xf32>
  %last = tazza.affine_channel %x, %a, %b {order = "NHWC"}
      : (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<?x4x4xf32>
  %dx, %da, %db = tazza.affine_channel_gradient %x, %a, %x
      : (tensor<?x4x4xf32>, tensor<4xf32>, tensor<?x4x4xf32>)
      -> (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>)
  %sum, %sumsq = tazza.channel_stats %x
      : (tensor<?x4x4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  %mean, %var = tazza.channel_moments %x
      : (tensor<?x4x4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  %dscale, %dbias = tazza.channel_backprop_stats %x, %a, %b, %x
      : (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<?x4x4xf32>)
      -> (tensor<4xf32>, tensor<4xf32>)
  %y, %m, %v = tazza.batch_norm %x, %a, %b {epsilon = 0.5}
      : (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>)
      -> (tensor<?x4x4xf32>, tensor<4xf32>, tensor<4xf32>)
  %shuffle = tazza.channel_shuffle %x {groups = 2}
      : (tensor<?x4x4xf32>) -> tensor<?x4x4xf32>
  return %affine, %last, %dx, %da, %db, %sum, %sumsq, %mean, %var, %dscale,
      %dbias, %y, %m, %v, %shuffle
      : tensor<?x4x4xf32>, tensor<?x4x4xf32>, tensor<?x4x4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<?x4x4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<?x4x4xf32>
}

func.func @images(%x: tensor<2x3xf32>)
    -> (tensor<3x4xf32>, tensor<2x3xf32>) {
  %integral = tazza.integral_image %x : (tensor<2x3xf32>) -> tensor<3x4xf32>
  %dx = tazza.caffe2_integral_image_gradient %x, %integral
      : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return %integral, %dx
      : tensor<3x4xf32>, tensor<2x3xf32>
}

func.func @quantization(%x: tensor<4xf32>)
    -> (tensor<f32>, tensor<i32>, tensor<4xui8>, tensor<4xui8>, tensor<4xf32>,
        tensor<4xf32>) {
  %scale, %zero = tazza.choose_qparams %x
      : (tensor<4xf32>) -> (tensor<f32>, tensor<i32>)
  %onnx = tazza.quantize %x, %scale, %zero
      : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xui8>
  %dnnlowp = tazza.quantize %x, %scale, %zero {mode = "dnnlowp"}
      : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xui8>
  %back = tazza.dequantize %onnx, %scale, %zero
      : (tensor<4xui8>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
  %fake = tazza.fake_quantize %x, %scale, %zero {dtype = i8}
      : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xf32>
  return %scale, %zero, %onnx, %dnnlowp, %back, %fake
      : tensor<f32>, tensor<i32>, tensor<4xui8>, tensor<4xui8>, tensor<4xf32>,
        tensor<4xf32>
}

func.func @fills(%value: tensor<f32>, %lengths: tensor<4xi32>)
    -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<?xi32>) {
  %constant = tazza.constant_fill [2, 3] %value
      : (tensor<f32>) -> tensor<2x3xf32>
  %diagonal = tazza.diagonal_fill [2, 3] %value
      : (tensor<f32>) -> tensor<2x3xf32>
  %range = tazza.range_fill [2, 3] {dtype = f32} : tensor<2x3xf32>
  %ranges = tazza.lengths_range_fill %lengths {dtype = i32}
      : (tensor<4xi32>) -> tensor<?xi32>
  return %constant, %diagonal, %range, %ranges
      : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<?xi32>
}

func.func @random(%seed: tensor<ui64>, %stream: tensor<ui64>,
    %offset: tensor<ui64>)
    -> (tensor<4xui32>, tensor<2x3xf32>, tensor<2x3xi32>, tensor<2x3xf32>,
        tensor<2x3xf32>, tensor<2x3xf32>) {
  %low = tazza.constant dense<-1.5> : tensor<f32>
  %high = tazza.constant dense<2.0> : tensor<f32>
  %min = tazza.constant dense<-5> : tensor<i32>
  %max = tazza.constant dense<1000> : tensor<i32>
  %bits = tazza.random_bits [4] %seed, %stream, %offset {draw = 0}
      : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<4xui32>
  %uniform = tazza.uniform_fill [2, 3] %low, %high, %seed, %stream, %offset
      : (tensor<f32>, tensor<f32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
      -> tensor<2x3xf32>
  %int = tazza.uniform_int_fill [2, 3] %min, %max, %seed, %stream, %offset
      : (tensor<i32>, tensor<i32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
      -> tensor<2x3xi32>
  %gaussian = tazza.gaussian_fill [2, 3] %low, %high, %seed, %stream, %offset
      : (tensor<f32>, tensor<f32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
      -> tensor<2x3xf32>
  %xavier = tazza.xavier_fill [2, 3] %seed, %stream, %offset {dtype = f32}
      : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<2x3xf32>
  %msra = tazza.msra_fill [2, 3] %seed, %stream, %offset {dtype = f32}
      : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<2x3xf32>
  return %bits, %uniform, %int, %gaussian, %xavier, %msra
      : tensor<4xui32>, tensor<2x3xf32>, tensor<2x3xi32>, tensor<2x3xf32>,
        tensor<2x3xf32>, tensor<2x3xf32>
}

func.func @derivatives(%x: tensor<4xf32>, %d: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>) {
  %v = tazza.variable %x : tensor<4xf32>
  %held = tazza.stop_gradient %v : (tensor<4xf32>) -> tensor<4xf32>
  %y = tazza.multiply %v, %held : tensor<4xf32>
  %dx = tazza.vjp(%y : tensor<4xf32>) wrt(%v : tensor<4xf32>)
      times(%d : tensor<4xf32>) -> (tensor<4xf32>)
  %dy = tazza.jvp(%y : tensor<4xf32>) wrt(%v : tensor<4xf32>)
      times(%d : tensor<4xf32>) -> (tensor<4xf32>)
  return %dx, %dy
      : tensor<4xf32>, tensor<4xf32>
}

func.func private @dot(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<f32> {
  %products = tazza.multiply %a, %b : tensor<?xf32>
  %sum = tazza.reduce <sum> %products along [0] : tensor<?xf32> -> tensor<f32>
  return %sum : tensor<f32>
}

func.func private @dot_grad(tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    attributes {tazza.grad = @dot, tazza.wrt = [1]}

func.func private @dot_vjp(tensor<?xf32>, tensor<?xf32>, tensor<f32>)
    -> tensor<?xf32> attributes {tazza.vjp = @dot, tazza.wrt = [0]}

func.func private @dot_jvp(tensor<?xf32>, tensor<?xf32>, tensor<?xf32>)
    -> tensor<f32> attributes {tazza.jvp = @dot, tazza.wrt = [0]}

func.func @named(%a: tensor<?xf32> {tazza.name = "a", tazza.sizes = ["n"]},
                 %b: tensor<?xf32> {tazza.name = "b", tazza.sizes = ["n"]})
    -> tensor<f32> {
  %sum = call @dot(%a, %a) : (tensor<?xf32>, tensor<?xf32>) -> tensor<f32>
  return %sum : tensor<f32>
}

func.func @rarer_math(%x: tensor<4xf32>, %y: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %log2 = tazza.log2 %x : (tensor<4xf32>) -> tensor<4xf32>
  %log10 = tazza.log10 %x : (tensor<4xf32>) -> tensor<4xf32>
  %cbrt = tazza.cbrt %x : (tensor<4xf32>) -> tensor<4xf32>
  %tan = tazza.tan %x : (tensor<4xf32>) -> tensor<4xf32>
  %sinh = tazza.sinh %x : (tensor<4xf32>) -> tensor<4xf32>
  %cosh = tazza.cosh %x : (tensor<4xf32>) -> tensor<4xf32>
  %arcsin = tazza.arcsin %x : (tensor<4xf32>) -> tensor<4xf32>
  %arccos = tazza.arccos %x : (tensor<4xf32>) -> tensor<4xf32>
  %arctan = tazza.arctan %x : (tensor<4xf32>) -> tensor<4xf32>
  %arcsinh = tazza.arcsinh %x : (tensor<4xf32>) -> tensor<4xf32>
  %arctanh = tazza.arctanh %x : (tensor<4xf32>) -> tensor<4xf32>
  %sinc = tazza.sinc %x : (tensor<4xf32>) -> tensor<4xf32>
  %arccosh = tazza.arccosh %cosh : (tensor<4xf32>) -> tensor<4xf32>
  %arctan2 = tazza.arctan2 %x, %y
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %hypot = tazza.hypot %x, %y
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %logaddexp = tazza.logaddexp %x, %y
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %fmod = tazza.fmod %x, %y : tensor<4xf32>
  %copysign = tazza.copysign %x, %y : tensor<4xf32>
  %derivative = tazza.derivative %x
      {function = "tan", orders = array<i64: 2>}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %log2, %log10, %cbrt, %tan, %sinh, %cosh, %arcsin, %arccos, %arctan,
      %arcsinh, %arctanh, %sinc, %arccosh, %arctan2, %hypot, %logaddexp, %fmod,
      %copysign, %derivative
      : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

func.func @tanh_slope(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tazza.tanh_slope %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @exact_power(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %power = tazza.exact_power %x, %y
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %power : tensor<4xf32>
}

func.func @spreads(%x: tensor<2x3xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2xf32>,
        tensor<2xf32>) {
  %std = tazza.std %x {axes = array<i64: 1>, ddof = 1}
      : (tensor<2x3xf32>) -> tensor<2xf32>
  %norm = tazza.norm %x {axes = array<i64: 1>}
      : (tensor<2x3xf32>) -> tensor<2xf32>
  %y, %mean, %inv_std = tazza.standardize %x
      {axes = array<i64: 1>, epsilon = 0.5}
      : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
  return %std, %norm, %y, %mean, %inv_std
      : tensor<2xf32>, tensor<2xf32>, tensor<2x3xf32>, tensor<2xf32>,
        tensor<2xf32>
}

func.func @steps_and_units(%a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>,
        tensor<4xi1>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %exp2 = tazza.exp2 %a : (tensor<4xf32>) -> tensor<4xf32>
  %deg2rad = tazza.deg2rad %a : (tensor<4xf32>) -> tensor<4xf32>
  %rad2deg = tazza.rad2deg %a : (tensor<4xf32>) -> tensor<4xf32>
  %trunc = tazza.trunc %a : (tensor<4xf32>) -> tensor<4xf32>
  %signbit = tazza.signbit %a : (tensor<4xf32>) -> tensor<4xi1>
  %fmax = tazza.fmax %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %fmin = tazza.fmin %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %heaviside = tazza.heaviside %a, %b : (tensor<4xf32>, tensor<4xf32>) ->
      tensor<4xf32>
  return %exp2, %deg2rad, %rad2deg, %trunc, %signbit, %fmax, %fmin, %heaviside :
      tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xi1>,
      tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

func.func @activations(%a: tensor<4xf32>, %i: tensor<2xi64>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<f32>,
        tensor<2x4xf32>) {
  %gelu = tazza.gelu %a : (tensor<4xf32>) -> tensor<4xf32>
  %rough = tazza.gelu %a {approximate} : (tensor<4xf32>) -> tensor<4xf32>
  %silu = tazza.silu %a : (tensor<4xf32>) -> tensor<4xf32>
  %softplus = tazza.softplus %a : (tensor<4xf32>) -> tensor<4xf32>
  %logsumexp = tazza.logsumexp %a {axes = array<i64: 0>} : (tensor<4xf32>) ->
      tensor<f32>
  %hot = tazza.one_hot %i of [4] {axis = 1, dtype = f32} : (tensor<2xi64>) ->
      tensor<2x4xf32>
  return %gelu, %rough, %silu, %softplus, %logsumexp, %hot : tensor<4xf32>,
      tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<f32>, tensor<2x4xf32>
}

func.func @norms(%x: tensor<2x4xf32>, %a: tensor<4xf32>, %b: tensor<4xf32>)
    -> (tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x4xf32>,
        tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x4xf32>, tensor<2x4xf32>,
        tensor<4xf32>, tensor<4xf32>, tensor<2x4xf32>, tensor<4xf32>,
        tensor<4xf32>) {
  %layer, %mean, %inv_std = tazza.layer_norm %x scale %a bias %b {axes =
      array<i64: 1>} : (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>) ->
      (tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>)
  %group, %means, %inv_stds = tazza.group_norm %x bias %b {groups = 2, epsilon =
      0.5} : (tensor<2x4xf32>, tensor<4xf32>) -> (tensor<2x4xf32>,
      tensor<2x2xf32>, tensor<2x2xf32>)
  %rms = tazza.rms_norm %x, %a {axes = array<i64: 1>} : (tensor<2x4xf32>,
      tensor<4xf32>) -> tensor<2x4xf32>
  %dx, %da, %db = tazza.layer_norm_gradient %x, %x, %mean, %inv_std, %a {axes =
      array<i64: 1>} : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2xf32>,
      tensor<2xf32>, tensor<4xf32>) -> (tensor<2x4xf32>, tensor<4xf32>,
      tensor<4xf32>)
  %gx, %ga, %gb = tazza.group_norm_gradient %x, %x, %means, %inv_stds {groups =
      2} : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x2xf32>, tensor<2x2xf32>)
      -> (tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>)
  return %layer, %mean, %inv_std, %group, %means, %inv_stds, %rms, %dx, %da,
      %db, %gx, %ga, %gb : tensor<2x4xf32>, tensor<2xf32>, tensor<2xf32>,
      tensor<2x4xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x4xf32>,
      tensor<2x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<2x4xf32>,
      tensor<4xf32>, tensor<4xf32>
}

func.func @pools(%a: tensor<4xf32>)
    -> (tensor<2xf32>, tensor<2xi64>, tensor<4xf32>, tensor<2xf32>) {
  %max_pool = tazza.max_pool %a {window = array<i64: 2>} : (tensor<4xf32>) ->
      tensor<2xf32>
  %argmax_pool = tazza.argmax_pool %a {window = array<i64: 2>, strides =
      array<i64: 1>, dilations = array<i64: 2>} : (tensor<4xf32>) ->
      tensor<2xi64>
  %avg_pool = tazza.avg_pool %a {window = array<i64: 2>, strides = array<i64:
      1>, same, exclude_padding} : (tensor<4xf32>) -> tensor<4xf32>
  %ceiled = tazza.avg_pool %a {window = array<i64: 3>, low = array<i64: 1>, high
      = array<i64: 0>, ceil_mode} : (tensor<4xf32>) -> tensor<2xf32>
  return %max_pool, %argmax_pool, %avg_pool, %ceiled : tensor<2xf32>,
      tensor<2xi64>, tensor<4xf32>, tensor<2xf32>
}

func.func @scatter(%updates: tensor<1x3x2xi8>, %indices: tensor<3xi64>,
                   %x: tensor<1x3x2xi8>) -> tensor<1x3x2xi8> {
  %y = tazza.scatter %updates, %indices, %x
      : (tensor<1x3x2xi8>, tensor<3xi64>, tensor<1x3x2xi8>) -> tensor<1x3x2xi8>
  return %y : tensor<1x3x2xi8>
}

func.func @products(%a: tensor<2x3xf32>, %mask: tensor<2x3xi1>)
    -> (tensor<2x2xf32>, tensor<3xf32>) {
  %contract = tazza.contract %a [0, 2], %a [1, 2] rank 2
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>
  %masked = tazza.contract %a [1, 0], %a [1, 0] mask %mask rank 1
      : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xi1>) -> tensor<3xf32>
  return %contract, %masked : tensor<2x2xf32>, tensor<3xf32>
}

func.func @windows(%a: tensor<4xf32>)
    -> (tensor<2x2xf32>, tensor<5xf32>, tensor<3xf32>) {
  %windows = tazza.windows %a along [0] counts [2] window [2] strides [1]
      dilations [2] : tensor<4xf32> -> tensor<2x2xf32>
  %overlap_add = tazza.overlap_add %windows along [0] to [5] strides [1]
      dilations [1] : tensor<2x2xf32> -> tensor<5xf32>
  %join_panels = tazza.join_panels %windows along 0 size 3
      : tensor<2x2xf32> -> tensor<3xf32>
  return %windows, %overlap_add, %join_panels
      : tensor<2x2xf32>, tensor<5xf32>, tensor<3xf32>
}

func.func @convolutions(%x: tensor<1x1x4xf32>, %w: tensor<1x1x2xf32>,
                        %bias: tensor<1xf32>)
    -> (tensor<1x1x2xf32>, tensor<1x1x4xf32>, tensor<1x1x8xf32>) {
  %conv = tazza.conv %x, %w, %bias {strides = array<i64: 2>, dilations =
      array<i64: 2>, low = array<i64: 1>, high = array<i64: 0>}
      : (tensor<1x1x4xf32>, tensor<1x1x2xf32>, tensor<1xf32>)
      -> tensor<1x1x2xf32>
  %same = tazza.conv %x, %w {same, groups = 1, order = "NCHW"}
      : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x4xf32>
  %conv_transpose = tazza.conv_transpose %x, %w {strides = array<i64: 2>, low =
      array<i64: 1>, output_padding = array<i64: 1>}
      : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x8xf32>
  return %conv, %same, %conv_transpose
      : tensor<1x1x2xf32>, tensor<1x1x4xf32>, tensor<1x1x8xf32>
}

func.func @batch(%a: tensor<4xf32>) -> tensor<4xf32> {
  %n = arith.constant 4 : index
  %y = tazza.vmap %n over(%a : tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%number: tensor<i64>, %row: tensor<f32>):
    %weight = tazza.cast %number to f32 : (tensor<i64>) -> tensor<f32>
    %product = tazza.multiply %row, %weight : tensor<f32>
    tazza.yield %product : tensor<f32>
  }
  return %y : tensor<4xf32>
}

func.func @attention(%q: tensor<2x1xf32>, %v: tensor<2x1xf32>,
                     %mask: tensor<2x2xi1>)
    -> (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>) {
  %attention = tazza.attention %q, %q, %v, %mask {causal, scale = 0.0}
      : (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x2xi1>)
      -> tensor<2x1xf32>
  %y, %shift, %factor = tazza.attend %q, %q, %v, %mask {scale = 0.0, fill = 0.0}
      : (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x2xi1>)
      -> (tensor<2x1xf32>, tensor<2xf32>, tensor<2xf32>)
  %products = tazza.multiply %y, %q : tensor<2x1xf32>
  %mean = tazza.reduce <sum> %products along [1]
      : tensor<2x1xf32> -> tensor<2xf32>
  %dq, %dk, %dv = tazza.attend_gradient %q, %q, %v, %q, %shift, %factor, %mean,
      %mask {scale = 0.0, fill = 0.0}
      : (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>,
         tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xi1>)
      -> (tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>)
  return %attention, %y, %dv
      : tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>
}

func.func @steering(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %v = tazza.variable %x : tensor<f32>
  %square = tazza.checkpoint -> tensor<f32> {
    %held = tazza.barrier %v : (tensor<f32>) -> tensor<f32>
    %product = tazza.multiply %held, %held : tensor<f32>
    tazza.yield %product : tensor<f32>
  }
  %first = tazza.variable %square : tensor<f32>
  %same = tazza.custom_vjp(%first : tensor<f32>) wrt(%first : tensor<f32>)
      -> (tensor<f32>) {
  ^bb0(%cotangent: tensor<f32>):
    %doubled = tazza.add %cotangent, %cotangent : tensor<f32>
    tazza.yield %doubled : tensor<f32>
  }
  %second = tazza.variable %same : tensor<f32>
  %y = tazza.custom_jvp(%second : tensor<f32>) wrt(%second : tensor<f32>)
      -> (tensor<f32>) {
  ^bb0(%tangent: tensor<f32>):
    %negated = tazza.negative %tangent : tensor<f32>
    tazza.yield %negated : tensor<f32>
  }
  %dx = tazza.vjp(%y : tensor<f32>) wrt(%v : tensor<f32>)
      times(%x : tensor<f32>) -> (tensor<f32>)
  return %y, %dx : tensor<f32>, tensor<f32>
}

func.func @resize(%a: tensor<4xf32>)
    -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %linear = tazza.resize %a to [2] {antialias} : tensor<4xf32> -> tensor<2xf32>
  %nearest = tazza.resize %a to [2] {mode = "nearest", order = "NCHW"}
      : tensor<4xf32> -> tensor<2xf32>
  %cubic = tazza.resize %a to [2] {mode = "cubic", align_corners}
      : tensor<4xf32> -> tensor<2xf32>
  return %linear, %nearest, %cubic : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

func.func @special_functions(%x: tensor<4xf32>, %y: tensor<4xf32>)
    -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %erfc = tazza.erfc %x : (tensor<4xf32>) -> tensor<4xf32>
  %gammaln = tazza.gammaln %x : (tensor<4xf32>) -> tensor<4xf32>
  %nextafter = tazza.nextafter %x, %y
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %erfc, %gammaln, %nextafter
      : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

func.func @random_choices(%p: tensor<4xf32>, %seed: tensor<ui64>)
    -> (tensor<4xi1>, tensor<4xi64>, tensor<4xi64>) {
  %coins = tazza.bernoulli_fill [4] %p, %seed, %seed, %seed
      : (tensor<4xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
      -> tensor<4xi1>
  %categories = tazza.categorical_fill [4] %p, %seed, %seed, %seed
      : (tensor<4xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
      -> tensor<4xi64>
  %order = tazza.permutation_fill [4] %seed, %seed, %seed
      : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<4xi64>
  return %coins, %categories, %order
      : tensor<4xi1>, tensor<4xi64>, tensor<4xi64>
}

func.func @control_flow(%a: tensor<4xf32>, %limit: tensor<f32>)
    -> (tensor<f32>, tensor<4xf32>) {
  %four = arith.constant 4 : index
  %zero = tazza.constant dense<0.0> : tensor<f32>
  %total, %sums = tazza.fori_loop %four reverse carry(%zero : tensor<f32>)
      over(%a : tensor<4xf32>) -> tensor<f32>, tensor<4xf32> {
  ^bb0(%i: index, %sum: tensor<f32>, %term: tensor<f32>):
    %counts = tazza.compare <gt> %term, %zero
        : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %next = tazza.cond %counts -> tensor<f32> {
      %more = tazza.add %sum, %term : tensor<f32>
      tazza.yield %more : tensor<f32>
    } else {
      tazza.yield %sum : tensor<f32>
    }
    tazza.yield %next, %next : tensor<f32>, tensor<f32>
  }
  %large = tazza.while_loop carry(%total : tensor<f32>) -> tensor<f32> {
  ^bb0(%now: tensor<f32>):
    %goes_on = tazza.compare <lt> %now, %limit
        : (tensor<f32>, tensor<f32>) -> tensor<i1>
    tazza.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%now: tensor<f32>):
    %next = tazza.add %now, %now : tensor<f32>
    tazza.yield %next : tensor<f32>
  }
  return %large, %sums : tensor<f32>, tensor<4xf32>
}

func.func @debugging(%a: tensor<4xf32>) {
  %root = tazza.sqrt %a : tensor<4xf32>
  tazza.print "roots {:.1f}" (%root : tensor<4xf32>)
  tazza.check_nans %root : tensor<4xf32>
  return
}

func.func @sorting(%x: tensor<4xf32>, %ranks: tensor<1xi64>)
    -> (tensor<4xf32>, tensor<4xi64>, tensor<2xf32>, tensor<1xf32>,
        tensor<4xf32>, tensor<2xi64>, tensor<4xi64>) {
  %two = arith.constant 2 : index
  %sorted = tazza.sort %x {axis = 0} : (tensor<4xf32>) -> tensor<4xf32>
  %order = tazza.argsort %x {axis = 0, descending}
      : (tensor<4xf32>) -> tensor<4xi64>
  %least:2 = tazza.top_k %x, %two {axis = 0, smallest}
      : (tensor<4xf32>, index) -> (tensor<2xf32>, tensor<2xi64>)
  %kth:2 = tazza.kth_value %x, %ranks {axis = 0}
      : (tensor<4xf32>, tensor<1xi64>) -> (tensor<1xf32>, tensor<1xi64>)
  %parted:2 = tazza.partition %x, %ranks {axis = 0}
      : (tensor<4xf32>, tensor<1xi64>) -> (tensor<4xf32>, tensor<4xi64>)
  %first:2 = tazza.order %x, %two descending
      : tensor<4xf32> -> tensor<2xf32>, tensor<2xi64>
  %places = tazza.searchsorted %sorted, %x {right}
      : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi64>
  return %sorted, %order, %least#0, %kth#0, %parted#0, %first#1, %places
      : tensor<4xf32>, tensor<4xi64>, tensor<2xf32>, tensor<1xf32>,
        tensor<4xf32>, tensor<2xi64>, tensor<4xi64>
}

func.func @combiners(%x: tensor<1x4x1xf32>, %indices: tensor<4xi64>)
    -> (tensor<1x4x1xf32>, tensor<1x4x1xf32>) {
  %products = tazza.scan %x along [1] reverse by <prod>
      : tensor<1x4x1xf32> -> tensor<1x4x1xf32>
  %least = tazza.scatter %x, %indices, %x by <min>
      : (tensor<1x4x1xf32>, tensor<4xi64>, tensor<1x4x1xf32>)
      -> tensor<1x4x1xf32>
  return %products, %least : tensor<1x4x1xf32>, tensor<1x4x1xf32>
}

func.func @updating(%x: tensor<4xf32>, %patch: tensor<2xf32>) -> tensor<4xf32> {
  %y = tazza.update_slice %patch into %x offsets [1] steps [2]
      : (tensor<2xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @bytes(%a: tensor<1x4xui8>, %b: tensor<4x1xi8>)
    -> (tensor<1x1xi32>, tensor<1x1xi32>) {
  %lhs = tazza.join_bytes %a along 1 : tensor<1x4xui8> -> tensor<1x1xi32>
  %rhs = tazza.join_bytes %b along 0 : tensor<4x1xi8> -> tensor<1x1xi32>
  %sum = tazza.contract %lhs [0, 2], %rhs [2, 1] rank 2 {bytes}
      : (tensor<1x1xi32>, tensor<1x1xi32>) -> tensor<1x1xi32>
  return %lhs, %sum : tensor<1x1xi32>, tensor<1x1xi32>
}
