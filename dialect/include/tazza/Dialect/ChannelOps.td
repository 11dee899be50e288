//===- ChannelOps.td - Per-channel ops ---------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_CHANNELOPS_TD
#define TAZZA_DIALECT_CHANNELOPS_TD

include "tazza/Dialect/Attributes.td"

// Channels are axis 1 in NCHW, and the last axis in NHWC, at any rank from 2.
def Tazza_OrderAttr
    : DefaultValuedStrAttr<Tazza_OneOfStrAttr<["NCHW", "NHWC"]>, "NCHW">;

def Tazza_AffineChannelOp : Tazza_NamedOp<"affine_channel"> {
  let summary = "Scales and shifts each channel";
  let description = [{
    `x * scale[c] + bias[c]`, the product rounded before the addition.

    ```mlir
    %y = tazza.affine_channel %x, %scale, %bias {order = "NHWC"}
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_FloatTensor:$scale,
                       Tazza_FloatTensor:$bias, Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$y);
}

def Tazza_ChannelBackpropStatsOp : Tazza_NamedOp<"channel_backprop_stats"> {
  let summary = "The two sums of batch normalization's backward pass";
  let description = [{
    Over all axes but the channels', `dscale` sums
    `(x - mean[c]) * inv_std[c] * dy`, and `dbias` sums `dy`.

    ```mlir
    %dscale, %dbias = tazza.channel_backprop_stats %x, %mean, %inv_std, %dy
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<?x3xf32>)
        -> (tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_FloatTensor:$mean,
                       Tazza_FloatTensor:$inv_std, Tazza_FloatTensor:$dy,
                       Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$dscale, Tazza_FloatTensor:$dbias);
}

#endif // TAZZA_DIALECT_CHANNELOPS_TD
