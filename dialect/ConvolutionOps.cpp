//===- ConvolutionOps.cpp - Convolutions ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "PerAxis.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kMaxConvolvedAxes = 3;

namespace {

/// How windows slide along one axis.
struct ConvolvedAxis {
  int64_t stride, dilation;
  Size length, span = {};
  /// The number of windows, and the size that they slide over, before padding.
  Size count = {}, size = {};
  Size low, high;
};

/// The sizes of a convolution, or of the one that an op is the transpose of.
struct Convolution {
  /// Reads an op or an adaptor whose attributes have been checked.
  template <typename OpTy>
  Convolution(SizeBuilder &math, OpTy op, const Shape &x, const Shape &filters,
              bool isTransposed);

  template <typename T>
  SmallVector<T> collect(T ConvolvedAxis::*member) const {
    return llvm::map_to_vector(
        axes, [&](const ConvolvedAxis &axis) { return axis.*member; });
  }
  /// Puts channels and the convolved axes in the op's order, behind `first`.
  template <typename T>
  SmallVector<T> arrange(ArrayRef<T> first, ArrayRef<T> channels,
                         ArrayRef<T> convolved) const {
    return llvm::to_vector_of<T>(
        llvm::concat<const T>(first, isChannelsLast ? convolved : channels,
                              isChannelsLast ? channels : convolved));
  }

  bool isChannelsLast;
  int64_t channelAxis;
  SmallVector<ConvolvedAxis, kMaxConvolvedAxes> axes;
};

} // namespace

static int64_t readOption(std::optional<ArrayRef<int64_t>> list, int64_t axis,
                          int64_t otherwise) {
  return list ? (*list)[axis] : otherwise;
}

template <typename OpTy>
static std::optional<ArrayRef<int64_t>> getOutputPadding(OpTy op) {
  if constexpr (requires { op.getOutputPadding(); })
    return op.getOutputPadding();
  return std::nullopt;
}

template <typename OpTy>
Convolution::Convolution(SizeBuilder &math, OpTy op, const Shape &x,
                         const Shape &filters, bool isTransposed)
    : isChannelsLast(op.getOrder() == "NHWC"),
      channelAxis(isChannelsLast ? std::ssize(x) - 1 : 1) {
  for (int64_t i : llvm::seq(std::ssize(x) - 2)) {
    int64_t axis = i + (isChannelsLast ? 1 : 2);
    ConvolvedAxis a{.stride = readOption(op.getStrides(), i, 1),
                    .dilation = readOption(op.getDilations(), i, 1),
                    .length = filters[axis],
                    .low = readOption(op.getLow(), i, 0),
                    .high = readOption(op.getHigh(), i, 0)};
    a.span = math.add(math.mul(math.sub(a.length, 1), a.dilation), 1);
    (isTransposed ? a.count : a.size) = x[axis];
    if (op.getSame()) {
      if (isTransposed)
        a.size = math.mul(a.count, a.stride);
      else
        a.count = math.ceilDiv(a.size, a.stride);
      Size last = math.mul(math.sub(a.count, 1), a.stride);
      Size inside = isTransposed || a.stride == 1 ? Size(a.stride)
                                                  : math.sub(a.size, last);
      Size padding = math.max(math.sub(a.span, inside), 0);
      a.low = math.div(padding, 2);
      a.high = math.sub(padding, a.low);
    } else if (Size slack = math.sub(math.add(a.low, a.high), a.span);
               isTransposed) {
      Size extra = readOption(getOutputPadding(op), i, 0);
      a.size = math.add(math.mul(a.count, a.stride),
                        math.sub(extra, math.add(slack, a.stride)));
    } else {
      a.count = math.div(math.add(a.size, math.add(slack, a.stride)), a.stride);
    }
    axes.push_back(a);
  }
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

template <typename Adaptor>
static LogicalResult checkConvolution(ShapeRule &rule, Adaptor op,
                                      const Shape &x, const Shape &filters) {
  int64_t numAxes = std::ssize(x) - 2;
  if (numAxes < 1 || numAxes > kMaxConvolvedAxes || filters.size() != x.size())
    return rule.fail({"needs an input and filters of one rank, from 3 to 5, "
                      "not shapes {} and {}",
                      x, filters});
  if (op.getSame() && (op.getLow() || op.getHigh() || getOutputPadding(op)))
    return rule.fail({"takes no other padding with 'same'"});
  auto groups = static_cast<int64_t>(op.getGroups());
  if (groups < 1 || groups > INT32_MAX)
    return rule.fail({"needs from 1 to 2^31 - 1 groups, not {}", groups});
  requirePerAxis(rule, "strides", op.getStrides(), numAxes, 1);
  requirePerAxis(rule, "dilations", op.getDilations(), numAxes, 1);
  requirePerAxis(rule, "padding", op.getLow(), numAxes, 0);
  requirePerAxis(rule, "padding", op.getHigh(), numAxes, 0);
  requirePerAxis(rule, "output padding", getOutputPadding(op), numAxes, 0);
  return failure(rule.hasFailed());
}

static void requireWindow(ShapeRule &rule, const ConvolvedAxis &a,
                          const Shape &filters) {
  rule.require(
      rule.both(rule.less(0, a.length), rule.lessEqual(a.length, INT32_MAX)),
      {"needs a window of 1 to 2^31 - 1 elements along each axis, not "
       "filters of shape {}",
       filters});
}

template <typename Adaptor>
static void addConvolved(ShapeRule &rule, Adaptor op, const Convolution &conv,
                         Size batch, Size channels, ArrayRef<Size> sizes) {
  if (Value bias = op.getBias()) {
    Shape shape = rule.getShape(bias);
    rule.requireEqual(
        ArrayRef(channels), shape,
        {"has {} output channels, but a bias of shape {}", channels, shape});
  }
  SmallVector<Size> shape = conv.arrange<Size>(batch, channels, sizes);
  rule.requireValid(shape);
  rule.addResult(shape, rule.requireSameDType(op.getOperands()));
}

LogicalResult ConvOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape x = rule.getShape(op.getX()), filters = rule.getShape(op.getFilters());
  if (failed(checkConvolution(rule, op, x, filters)))
    return failure();
  Convolution conv(rule, op, x, filters, /*isTransposed=*/false);
  auto groups = static_cast<int64_t>(op.getGroups());
  Size channels = x[conv.channelAxis], perGroup = filters[conv.channelAxis];
  rule.require(rule.both(rule.equal(rule.rem(channels, groups), 0),
                         rule.equal(rule.rem(filters[0], groups), 0)),
               {"cannot divide {} input and {} output channels into {} groups",
                channels, filters[0], groups});
  rule.requireEqual(rule.div(channels, groups), perGroup,
                    {"has {} channels in its {} input of shape {}, but filters "
                     "of shape {} take {} groups of {}",
                     channels, op.getOrder(), x, filters, groups, perGroup});
  for (const ConvolvedAxis &a : conv.axes) {
    requireWindow(rule, a, filters);
    rule.require(
        rule.lessEqual(a.span, rule.add(a.size, rule.add(a.low, a.high))),
        {"has a window that spans {} elements, on an axis of size {} with "
         "padding {} and {}",
         a.span, a.size, a.low, a.high});
  }
  addConvolved(rule, op, conv, x[0], filters[0],
               conv.collect(&ConvolvedAxis::count));
  return success();
}

LogicalResult ConvTransposeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape x = rule.getShape(op.getX()), filters = rule.getShape(op.getFilters());
  if (failed(checkConvolution(rule, op, x, filters)))
    return failure();
  Convolution conv(rule, op, x, filters, /*isTransposed=*/true);
  auto groups = static_cast<int64_t>(op.getGroups());
  Size channels = x[conv.channelAxis];
  rule.requireEqual(channels, filters[0],
                    {"has {} channels in its {} input of shape {}, but filters "
                     "of shape {} take {}",
                     channels, op.getOrder(), x, filters, filters[0]});
  rule.require(
      rule.equal(rule.rem(channels, groups), 0),
      {"cannot divide {} input channels into {} groups", channels, groups});
  for (auto [i, a] : llvm::enumerate(conv.axes)) {
    int64_t extra = readOption(op.getOutputPadding(), i, 0);
    if (extra >= std::max(a.stride, a.dilation))
      return rule.fail({"needs output padding below the stride of {} or the "
                        "dilation of {}, not {}",
                        a.stride, a.dilation, extra});
    requireWindow(rule, a, filters);
    Size isInRange =
        rule.both(rule.less(0, a.count),
                  rule.lessEqual(a.count, kMaxElements / a.stride));
    rule.require(rule.both(isInRange, rule.less(0, a.size)),
                 {"cannot spread an axis of size {} by a stride of {} and a "
                  "window that spans {}, with padding {} and {}",
                  a.count, a.stride, a.span, a.low, a.high});
  }
  addConvolved(rule, op, conv, x[0],
               rule.mul(filters[conv.channelAxis], groups),
               conv.collect(&ConvolvedAxis::size));
  return success();
}

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

namespace {

/// The labels of a convolution's product, in which channels are split into
/// groups unless there is just one.
struct ConvolutionLabels {
  ConvolutionLabels(const Convolution &conv, bool isGrouped);

  /// Of the windows of its input, of its filters and of its output.
  SmallVector<int64_t> windows, filters, output;
  /// The input's convolved axes.
  SmallVector<int64_t> axes;
};

} // namespace

ConvolutionLabels::ConvolutionLabels(const Convolution &conv, bool isGrouped) {
  enum : uint8_t { Sample, Group, In, Out, FirstPlace };
  SmallVector<int64_t> places, taps;
  for (int64_t i : llvm::seq(std::ssize(conv.axes))) {
    places.push_back(FirstPlace + i);
    taps.push_back(FirstPlace + kMaxConvolvedAxes + i);
    axes.push_back(i + (conv.isChannelsLast ? 1 : 2 + isGrouped));
  }
  windows = conv.arrange<int64_t>({Sample}, {Group, In}, places);
  llvm::append_range(windows, taps);
  filters = conv.arrange<int64_t>({Group, Out}, {In}, taps);
  output = conv.arrange<int64_t>({Sample}, {Group, Out}, places);
  if (!isGrouped)
    for (SmallVector<int64_t> *labels : {&windows, &filters, &output})
      llvm::erase(*labels, Group);
}

/// Widens a half type, and splits `axis` into groups of `size`.
static Value splitGroups(Composer &c, Value tensor, int64_t axis,
                         int64_t groups, Size size) {
  tensor = c.widen(tensor);
  if (groups == 1)
    return tensor;
  Shape shape = c.getShape(tensor);
  shape[axis] = size;
  shape.insert(shape.begin() + axis, groups);
  return c.reshape(tensor, shape);
}

/// Merges the groups into so many channels, and adds the bias.
template <typename OpTy>
static Value finishConvolution(Composer &c, OpTy op, Value y, int64_t axis,
                               Size channels) {
  if (op.getGroups() > 1) {
    Shape shape = c.getShape(y);
    *shape.erase(shape.begin() + axis) = channels;
    y = c.reshape(y, shape);
  }
  if (Value bias = op.getBias())
    y = c.apply<AddOp>(y, c.broadcastLike(c.widen(bias), axis, y));
  return c.cast(y, getDType(op.getX()));
}

SmallVector<Value> ConvOp::decompose(Composer &c) {
  Shape filters = c.getShape(getFilters());
  Convolution conv(c, *this, c.getShape(getX()), filters,
                   /*isTransposed=*/false);
  auto groups = static_cast<int64_t>(getGroups());
  ConvolutionLabels labels(conv, groups > 1);
  Value x = splitGroups(c, getX(), conv.channelAxis, groups,
                        filters[conv.channelAxis]);
  Shape low(getRank(x), 0), high = low;
  for (auto [axis, a] : llvm::zip_equal(labels.axes, conv.axes)) {
    low[axis] = a.low;
    high[axis] = a.high;
  }
  Value windows = c.windows(c.padWithZeros(x, low, high), labels.axes,
                            conv.collect(&ConvolvedAxis::count),
                            conv.collect(&ConvolvedAxis::length),
                            conv.collect(&ConvolvedAxis::stride),
                            conv.collect(&ConvolvedAxis::dilation));
  Value weights =
      splitGroups(c, getFilters(), 0, groups, c.div(filters[0], groups));
  Value y = c.contract(windows, labels.windows, weights, labels.filters,
                       labels.output);
  return {finishConvolution(c, *this, y, conv.channelAxis, filters[0])};
}

SmallVector<Value> ConvTransposeOp::decompose(Composer &c) {
  Shape filters = c.getShape(getFilters());
  Convolution conv(c, *this, c.getShape(getX()), filters,
                   /*isTransposed=*/true);
  auto groups = static_cast<int64_t>(getGroups());
  ConvolutionLabels labels(conv, groups > 1);
  Size perGroup = c.div(filters[0], groups);
  Value x = splitGroups(c, getX(), conv.channelAxis, groups, perGroup);
  Value weights = splitGroups(c, getFilters(), 0, groups, perGroup);
  Shape padded;
  for (const ConvolvedAxis &a : conv.axes)
    padded.push_back(c.add(a.size, c.add(a.low, a.high)));
  Value y = c.overlapAdd(
      c.contract(x, labels.output, weights, labels.filters, labels.windows),
      labels.axes, padded, conv.collect(&ConvolvedAxis::stride),
      conv.collect(&ConvolvedAxis::dilation));
  Shape sizes = c.getShape(y), offsets(sizes.size(), 0);
  for (auto [axis, a] : llvm::zip_equal(labels.axes, conv.axes)) {
    offsets[axis] = a.low;
    sizes[axis] = a.size;
  }
  return {finishConvolution(c, *this, c.slice(y, offsets, sizes),
                            conv.channelAxis,
                            c.mul(filters[conv.channelAxis], groups))};
}
