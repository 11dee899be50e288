!pixels = tensor<?x?xui8>
!plane = tensor<?x?xf32>

// Moves each pixel away from the mean of its four neighbours, by `amount` times their difference.
func.func @sharpen(
    %image: !pixels {tazza.name = "image", tazza.sizes = ["height", "width"]},
    %amount: tensor<f32> {tazza.name = "amount"}) -> !pixels {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %h = tensor.dim %image, %c0 : !pixels
  %w = tensor.dim %image, %c1 : !pixels

  %x = tazza.cast %image to f32 : (!pixels) -> !plane
  %padded = tazza.pad_border %x
      {mode = "edge", low = array<i64: 1, 1>, high = array<i64: 1, 1>} : (!plane) -> !plane
  %above = tazza.slice %padded offsets [0, 1] sizes [%h, %w] steps [1, 1] : !plane -> !plane
  %below = tazza.slice %padded offsets [2, 1] sizes [%h, %w] steps [1, 1] : !plane -> !plane
  %left = tazza.slice %padded offsets [1, 0] sizes [%h, %w] steps [1, 1] : !plane -> !plane
  %right = tazza.slice %padded offsets [1, 2] sizes [%h, %w] steps [1, 1] : !plane -> !plane
  %column = tazza.add %above, %below : !plane
  %row = tazza.add %left, %right : !plane
  %sum = tazza.add %column, %row : !plane

  %quarter = tazza.constant dense<0.25> : tensor<f32>
  %quarters = tazza.broadcast %quarter along [] to [%h, %w] : tensor<f32> -> !plane
  %mean = tazza.multiply %sum, %quarters : !plane
  %detail = tazza.subtract %x, %mean : !plane
  %amounts = tazza.broadcast %amount along [] to [%h, %w] : tensor<f32> -> !plane
  %boost = tazza.multiply %detail, %amounts : !plane
  %sharp = tazza.add %x, %boost : !plane

  %black = tazza.constant dense<0.0> : tensor<f32>
  %white = tazza.constant dense<255.0> : tensor<f32>
  %low = tazza.broadcast %black along [] to [%h, %w] : tensor<f32> -> !plane
  %high = tazza.broadcast %white along [] to [%h, %w] : tensor<f32> -> !plane
  %rounded = tazza.round %sharp : !plane
  %clipped = tazza.clip %rounded, %low, %high : (!plane, !plane, !plane) -> !plane
  %result = tazza.cast %clipped to ui8 : (!plane) -> !pixels
  return %result : !pixels
}
