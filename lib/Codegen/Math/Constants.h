//===- Constants.h - Coefficients of the expansions -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Written by utils/derive_math_constants.py: edit that instead. Polynomials
// start at their constant term, and errors are relative.

#ifndef TAZZA_CODEGEN_MATH_CONSTANTS_H
#define TAZZA_CODEGEN_MATH_CONSTANTS_H

namespace mlir::tazza::expansion {

/// ln 2 as a sum. The first part times any exponent of the type is exact.
inline constexpr double kLn2F32[] = {0.693145751953125, 1.428606765330187e-06};
inline constexpr double kLn2F64[] = {0.6931471805598903, 5.497923018708371e-14};

/// exp(r) = 1 + r P(r), within 2^-23.3.
inline constexpr double kExpF32[] = {0.9999997019767761, 0.4999914765357971,
                                     0.1666763722896576, 0.04189801961183548,
                                     0.008290298283100128};

/// exp(r) = 1 + r P(r), within 2^-56.2.
inline constexpr double kExpF64[] = {1.0,
                                     0.5000000000000012,
                                     0.16666666666666216,
                                     0.04166666666651759,
                                     0.008333333333550024,
                                     0.0013888888946421265,
                                     0.00019841269436337943,
                                     2.4801490559536232e-05,
                                     2.7557626922059676e-06,
                                     2.763106340959765e-07,
                                     2.4991414592727195e-08};

/// exp(r) = 1 + r P(r), within 2^-28.9.
inline constexpr double kShortExpF64[] = {
    1.000000032202555,   0.49999994202147036, 0.1666643107777811,
    0.04166800309512521, 0.00837417142001429, 0.0013843635714833966};

/// expm1(r) = r + r^2 P(r), within 2^-25.8.
inline constexpr double kExpm1F32[] = {
    0.4999999701976776, 0.1666654348373413, 0.04166720062494278,
    0.008366527035832405, 0.0013882520142942667};

/// expm1(r) = r + r^2 P(r), within 2^-59.9.
inline constexpr double kExpm1F64[] = {0.5,
                                       0.16666666666666677,
                                       0.04166666666666651,
                                       0.008333333333321683,
                                       0.0013888888888962422,
                                       0.00019841269885993053,
                                       2.4801587172474855e-05,
                                       2.7557244343943523e-06,
                                       2.7557402665259724e-07,
                                       2.5108990361542418e-08,
                                       2.0875332748639668e-09};

/// erf(x) = -expm1(-(x + x P(x))), within 2^-26.9.
inline constexpr double kErfF32[] = {
    0.12837916612625122,    0.6366193890571594,      0.10277783125638962,
    -0.019153064116835594,  -0.00016039486217778176, 0.001667026081122458,
    -0.0006328360177576542, 0.00011764102237066254,  -9.25623498915229e-06};
inline constexpr double kErfLimitF32 = 4.0;

/// erf(x) = -expm1(-(x + x P(x))), within 2^-54.9.
inline constexpr double kErfF64[] = {
    0.12837916709551256,     0.6366197723675909,      0.10277260330131545,
    -0.019128446993094513,   -0.000209194853925846,   0.001696207669880946,
    -0.0005901324301465563,  2.5904499360724735e-05,  6.442047416191108e-05,
    -2.9575673734127984e-05, 3.169683036484214e-06,   3.132947672884716e-06,
    -2.037174532613262e-06,  5.706220782052898e-07,   -1.1702053504923521e-08,
    -6.57364725237285e-08,   3.458595907310209e-08,   -1.0773680531873157e-08,
    2.3605906716061733e-09,  -3.7608430663372597e-10, 4.301951929166607e-11,
    -3.364493564108921e-12,  1.614947269452796e-13,   -3.59238194096316e-15};
inline constexpr double kErfLimitF64 = 6.0;

/// log1p(f) = f + f^2 P(f), within 2^-24.8.
inline constexpr double kLogF32[] = {-0.49999991059303284, 0.33333951234817505,
                                     -0.25001755356788635, 0.19962072372436523,
                                     -0.16570508480072021, 0.14917972683906555,
                                     -0.1430751532316208,  0.08734837174415588};

/// 2 atanh(s) = 2 s + s^3 P(s^2), within 2^-59.3.
inline constexpr double kAtanhF64[] = {0.6666666666666734, 0.39999999999416375,
                                       0.2857142874201514, 0.22222198610815577,
                                       0.1818356240364567, 0.1531409887101479,
                                       0.14795474816803084};

/// 2 atanh(s) = 2 s + s^3 P(s^2), within 2^-37.6.
inline constexpr double kShortAtanhF64[] = {
    0.6666666564864902, 0.40000334534058746, 0.28537346988599627,
    0.23581471884903474};

/// 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), within 2^-66.4.
inline constexpr double kAtanhTailF64[] = {
    0.3999999999999998,  0.28571428571445057, 0.22222222217548795,
    0.18181818868881883, 0.15384556963998092, 0.13336314000683727,
    0.11674885042080912, 0.11988480147609601};
inline constexpr double kTwoThirdsF64[] = {0.6666666666666666,
                                           3.700743415417188e-17};

/// sin(r) = r + r^3 P(r^2), within 2^-26.7.
inline constexpr double kSinF32[] = {-0.16666649281978607, 0.00833186972886324,
                                     -0.00019477272871881723};

/// cos(r) = 1 + r^2 P(r^2), within 2^-27.5.
inline constexpr double kCosF32[] = {
    -0.5, 0.04166660085320473, -0.0013886125525459647, 2.4334134650416672e-05};

/// sin(r) = r + r^3 P(r^2), within 2^-56.1.
inline constexpr double kSinF64[] = {
    -0.16666666666666627,   0.008333333333321442,    -0.00019841269829028968,
    2.7557313421108225e-06, -2.5050715566874582e-08, 1.5894318878178804e-10};

/// cos(r) = 1 + r^2 P(r^2), within 2^-57.7.
inline constexpr double kCosF64[] = {-0.5,
                                     0.041666666666666456,
                                     -0.0013888888888860358,
                                     2.480158728324635e-05,
                                     -2.755731289688387e-07,
                                     2.0875554076507858e-09,
                                     -1.1351890734006423e-11};

/// pi/2 as a sum, and the largest angle that it reduces accurately with FMA.
inline constexpr double kFusedHalfPiF32[] = {
    1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15};
inline constexpr double kFusedAngleLimitF32 = 1048576.0;
inline constexpr double kFusedHalfPiF64[] = {
    1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33};
inline constexpr double kFusedAngleLimitF64 = 35184372088832.0;

/// The same without FMA. Up to the limit, all products but the last are exact.
inline constexpr double kUnfusedHalfPiF32[] = {
    1.57080078125, -4.470348358154297e-06, 1.5890691429376602e-08,
    2.5633440682570896e-12};
inline constexpr double kUnfusedAngleLimitF32 = 4096.0;
inline constexpr double kUnfusedHalfPiF64[] = {
    1.570796325802803, 9.92093629470503e-10, -4.978996252159425e-17,
    1.6446256936324258e-26};
inline constexpr double kUnfusedAngleLimitF64 = 16777216.0;

/// The hexadecimal digits of pi/4 after the point.
inline constexpr char kQuarterPiDigits[] = "C90FDAA22168C234";

/// The hexadecimal digits of 2/pi after the point.
inline constexpr char kTwoOverPiDigits[] =
    "A2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163ABDEBBC561"
    "B7246E3A424DD2E006492EEA09D1921CFE1DEB1CB129A73EE88235F52EBB4484"
    "E99C7026B45F7E413991D639835339F49C845F8BBDF9283B1FF897FFDE05980F"
    "EF2F118B5A0A6D1F6D367ECF27CB09B74F463F669E5FEA2D7527BAC7EBE5F17B"
    "3D0739F78A5292EA6BFB5FB11F8D5D0856033046FC7B6BAB";

} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_CONSTANTS_H
