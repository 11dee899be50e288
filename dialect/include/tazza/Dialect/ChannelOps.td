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

def Tazza_AffineChannelGradientOp : Tazza_NamedOp<"affine_channel_gradient"> {
  let summary = "Caffe2's AffineChannelGradient";
  let description = [{
    `dx` is `dy * scale[c]`. Given `x`, which is Caffe2's `is_learnable`, two
    more results follow: the sums of `dy * x` and of `dy` for each channel.

    ```mlir
    %dx, %dscale, %dbias = tazza.affine_channel_gradient %dy, %scale, %x
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<?x3xf32>)
        -> (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$dy, Tazza_FloatTensor:$scale,
                       Optional<Tazza_FloatTensor>:$x, Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$dx,
                      Variadic<Tazza_FloatTensor>:$dparameters);
}

def Tazza_ChannelStatsOp : Tazza_NamedOp<"channel_stats"> {
  let summary = "Each channel's sum and sum of squares";
  let description = [{
    ```mlir
    %sum, %sumsq = tazza.channel_stats %x
        : (tensor<?x3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$sum, Tazza_FloatTensor:$sumsq);
}

def Tazza_ChannelMomentsOp : Tazza_NamedOp<"channel_moments"> {
  let summary = "Each channel's mean and biased variance";
  let description = [{
    They are as accurate as `tazza.mean` and `tazza.var`.

    ```mlir
    %mean, %var = tazza.channel_moments %x
        : (tensor<?x3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$mean, Tazza_FloatTensor:$var);
}

def Tazza_BatchNormOp : Tazza_NamedOp<"batch_norm"> {
  let summary = "Normalizes each channel, then scales and shifts it";
  let description = [{
    `(x - mean[c]) * (scale[c] / sqrt(var[c] + epsilon)) + bias[c]`. Without
    `statistics`, which are `mean` and `var`, it takes the batch's own mean and
    biased variance. The last two results are the statistics that it used.

    ```mlir
    %y, %mean, %var = tazza.batch_norm %x, %scale, %bias {epsilon = 1.0e-3}
        : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>)
        -> (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_FloatTensor:$scale,
      Tazza_FloatTensor:$bias, Variadic<Tazza_FloatTensor>:$statistics,
      DefaultValuedAttr<F64Attr, "1e-5">:$epsilon, Tazza_OrderAttr:$order);
  let results = (outs Tazza_FloatTensor:$y, Tazza_FloatTensor:$used_mean,
                      Tazza_FloatTensor:$used_var);
  let extraClassDeclaration = inferenceDeclarations # [{
    int64_t getChannelAxis();
  }];
}

def Tazza_ChannelShuffleOp : Tazza_NamedOp<"channel_shuffle"> {
  let summary = "Interleaves groups of channels";
  let description = [{
    With K channels in each of G `groups`, channel `k * G + g` of the result is
    channel `g * K + k` of the input.

    ```mlir
    %y = tazza.channel_shuffle %x {groups = 3, order = "NHWC"}
        : (tensor<?x6xui8>) -> tensor<?x6xui8>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x, I64Attr:$groups, Tazza_OrderAttr:$order);
  let results = (outs Tazza_Tensor:$y);
}

#endif // TAZZA_DIALECT_CHANNELOPS_TD
