// Frozen: the library that caller.c calls.

!Image = tensor<?x?xf32>
!Row = tensor<?xf32>

func.func @weigh(%x: !Image {tazza.name = "image", tazza.sizes = ["height", "width"]},
                 %w: !Row {tazza.name = "weights", tazza.sizes = ["width"]}) -> (!Image, tensor<f32>) {
  %zeros = tazza.subtract %w, %w : !Row
  %y = tazza.affine_channel %x, %w, %zeros : (!Image, !Row, !Row) -> !Image
  %total = tazza.reduce <sum> %y along [0, 1] : !Image -> tensor<f32>
  return %y, %total : !Image, tensor<f32>
}

func.func private @total(%x: !Image, %w: !Row) -> tensor<f32> {
  %results:2 = call @weigh(%x, %w) : (!Image, !Row) -> (!Image, tensor<f32>)
  return %results#1 : tensor<f32>
}

func.func private @gradient(!Image, !Row) -> !Row attributes {tazza.grad = @total, tazza.wrt = [1]}
