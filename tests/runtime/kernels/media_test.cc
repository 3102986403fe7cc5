// The files are made here, by the encoding ops or byte by byte. Expected values follow
// TensorFlow 2.19, with which tests/oracle/check_tensorflow.py compares many more.

#include <zlib.h>

#include "tests/runtime/kernels/op_outputs.h"

namespace graphtap {
namespace {

Tensor PixelBytes(Shape shape, std::initializer_list<uint8_t> values) {
  return Tensor::Of(std::move(shape), values);
}

// Returns the low bytes of a number, lowest first.
std::string LowBytes(int64_t value, int count) {
  std::string bytes(count, '\0');
  for (int i = 0; i < count; ++i) bytes[i] = static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string HighFirst(int64_t value, int count) {
  const std::string bytes = LowBytes(value, count);
  return {bytes.rbegin(), bytes.rend()};
}

Tensor GradientImage() {
  Tensor image = Must(Tensor::Allocate(DType::kUint8, {40, 24, 3}));
  for (int i = 0; i < image.size(); ++i) {
    image.mutable_values<uint8_t>()[i] = static_cast<uint8_t>(2 * (i / 72) + i % 72 + 40 * (i % 3));
  }
  return image;
}

std::string FileFrom(const std::string& op, const std::vector<Tensor>& inputs,
                     std::map<std::string, AttrValue> attrs = {}) {
  return OutputsOf(op, inputs, std::move(attrs))[0].values<std::string>()[0];
}

// Returns one frame of two pixels, from a palette of four. Its codes have three bits: "clear", the
// two pixels and "end".
std::string GifFrame(int first, int second, int width = 2, int height = 1) {
  return "," + LowBytes(0, 4) + LowBytes(width, 2) + LowBytes(height, 2) + '\0' + "\x02\x02" +
         LowBytes(4 | first << 3 | second << 6 | 5 << 9, 2) + '\0';
}

// Colour i has the channels 3i + 1, 3i + 2 and 3i + 3.
std::string GifOf(const std::string& frames) {
  return "GIF89a" + LowBytes(2, 2) + LowBytes(1, 2) + LowBytes(0x81, 3) +
         "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c" + frames + ";";
}

// It has two rows of one pixel, whatever its header says.
std::string BmpOf(int width, int height, int compression = 0) {
  return "BM" + LowBytes(62, 8) + LowBytes(54, 4) + LowBytes(40, 4) + LowBytes(width, 4) +
         LowBytes(height, 4) + LowBytes(1, 2) + LowBytes(24, 2) + LowBytes(compression, 4) +
         std::string(20, '\0') + LowBytes(0x010203, 4) + LowBytes(0x040506, 4);
}

TEST(ImageFileOpsTest, PngKeepsItsPixelsInAnyNumberOfChannels) {
  const Tensor file = Text(FileFrom("EncodePng", {PixelBytes({1, 2, 3}, {255, 0, 0, 9, 9, 9})}));
  EXPECT_EQ(RunOp("DecodePng", {file}), Show(PixelBytes({1, 2, 3}, {255, 0, 0, 9, 9, 9})));
  EXPECT_EQ(RunOp("DecodePng", {file}, {{"channels", 1}}), Show(PixelBytes({1, 2, 1}, {76, 9})));
  EXPECT_EQ(RunOp("DecodeJpeg", {file}, {{"channels", 4}}),
            Show(PixelBytes({1, 2, 4}, {255, 0, 0, 255, 9, 9, 9, 255})));
  EXPECT_EQ(RunOp("DecodePng", {file}, {{"dtype", DType::kUint16}}),
            Show(Tensor::Of<uint16_t>({1, 2, 3}, {65535, 0, 0, 2313, 2313, 2313})));
  EXPECT_THAT(RunOp("DecodeBmp", {file}), HasSubstr("DecodeBmp cannot read a PNG file"));
}

TEST(ImageFileOpsTest, JpegComesBackNearlyAsItWas) {
  const Tensor image = GradientImage();
  for (const bool is_progressive : {false, true}) {
    const Tensor file = Text(FileFrom("EncodeJpeg", {image}, {{"progressive", is_progressive}}));
    EXPECT_EQ(RunOp("ExtractJpegShape", {file}), Show(Ints({3}, {40, 24, 3})));
    const Tensor decoded = OutputsOf("DecodeJpeg", {file})[0];
    ASSERT_EQ(decoded.shape(), image.shape());
    for (int i = 0; i < image.size(); ++i) {
      ASSERT_NEAR(decoded.values<uint8_t>()[i], image.values<uint8_t>()[i], 5) << i;
    }
    EXPECT_EQ(OutputsOf("DecodeJpeg", {file}, {{"ratio", 8}})[0].shape(), Shape({5, 3, 3}));
    EXPECT_EQ(RunOp("DecodeAndCropJpeg", {file, Ints({4}, {7, 19, 3, 5})}),
              RunOp("Slice", {decoded, Ints({3}, {7, 19, 0}), Ints({3}, {3, 5, 3})}));
    EXPECT_THAT(RunOp("DecodeAndCropJpeg", {file, Ints({4}, {38, 0, 3, 5})}),
                HasSubstr("crop_window [38, 0, 3, 5] must be"));
  }
}

TEST(ImageFileOpsTest, GifPaintsEachFrameOverTheLast) {
  const std::string three_is_clear = "!\xf9\x04" + LowBytes(0x03000001, 5);
  const Tensor file = Text(GifOf(GifFrame(0, 1) + three_is_clear + GifFrame(2, 3)));
  EXPECT_EQ(RunOp("DecodeGif", {file}),
            Show(PixelBytes({2, 1, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 4, 5, 6})));
  EXPECT_EQ(RunOp("DecodeImage", {file}, {{"expand_animations", false}}),
            Show(PixelBytes({1, 2, 3}, {1, 2, 3, 4, 5, 6})));
  EXPECT_THAT(RunOp("DecodePng", {file}), HasSubstr("the GIF file has 2 frames"));
}

TEST(ImageFileOpsTest, BmpRowsGoUpUnlessTheHeightIsNegative) {
  EXPECT_EQ(RunOp("DecodeBmp", {Text(BmpOf(1, 2))}),
            Show(PixelBytes({2, 1, 3}, {4, 5, 6, 1, 2, 3})));
  EXPECT_EQ(RunOp("DecodeBmp", {Text(BmpOf(1, -2))}),
            Show(PixelBytes({2, 1, 3}, {1, 2, 3, 4, 5, 6})));
  EXPECT_THAT(RunOp("DecodeBmp", {Text(BmpOf(1, 2, 4))}), HasSubstr("has compression 4"));
}

TEST(ImageFileOpsTest, AFileCutAtAnyByteIsAnError) {
  const Tensor pixel = PixelBytes({1, 1, 1}, {7});
  for (const std::string& file :
       {FileFrom("EncodeJpeg", {pixel}), FileFrom("EncodeJpeg", {pixel}, {{"progressive", true}}),
        FileFrom("EncodePng", {pixel}), GifOf(GifFrame(0, 1)), BmpOf(1, 2)}) {
    for (size_t cut = 0; cut < file.size(); ++cut) {
      const std::string result = RunOp("DecodeImage", {Text(file.substr(0, cut))});
      ASSERT_THAT(result,
                  HasSubstr(cut < 8 ? "INVALID_ARGUMENT"
                                    : absl::StrCat("truncated: it ends after ", cut, " bytes")));
    }
  }
  EXPECT_THAT(RunOp("DecodeImage", {Text("<html>")}), HasSubstr("6 bytes start with '<html>'"));
}

TEST(ImageFileOpsTest, ATruncatedJpegIsReadOnlyIfTheGraphAsks) {
  const std::string whole = FileFrom("EncodeJpeg", {GradientImage()});
  const Tensor file = Text(whole.substr(0, whole.size() - 10));
  const auto first_row = [](const Tensor& image) {
    return std::string(image.data(), image.dim(1) * image.dim(2));
  };
  const std::string expected = first_row(OutputsOf("DecodeJpeg", {Text(whole)})[0]);
  EXPECT_EQ(first_row(OutputsOf("DecodeJpeg", {file}, {{"try_recover_truncated", true}})[0]),
            expected);
  EXPECT_EQ(first_row(OutputsOf("DecodeJpeg", {file}, {{"acceptable_fraction", 0.3F}})[0]),
            expected);
  EXPECT_THAT(RunOp("DecodeJpeg", {file}, {{"acceptable_fraction", 0.99F}}),
              HasSubstr("truncated"));
}

TEST(ImageFileOpsTest, AHugeImageIsRefusedByItsHeader) {
  constexpr int kWidth = 16384;
  constexpr int kHeight = 8193;
  std::string jpeg = FileFrom("EncodeJpeg", {GradientImage()});
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, HighFirst(kHeight, 2) + HighFirst(kWidth, 2));
  std::string png = FileFrom("EncodePng", {GradientImage()});
  png.replace(16, 8, HighFirst(kWidth, 4) + HighFirst(kHeight, 4));
  const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(&png[12]), 17);
  png.replace(29, 4, HighFirst(static_cast<int64_t>(checksum), 4));
  for (const std::string& file :
       {jpeg, png, GifOf(GifFrame(0, 1, kWidth, kHeight)), BmpOf(kWidth, kHeight)}) {
    EXPECT_THAT(RunOp("DecodeImage", {Text(file)}),
                HasSubstr("is 16384 by 8193 pixels, but the limit is 134217728 pixels"));
  }
  EXPECT_THAT(RunOp("DecodeBmp", {Text(BmpOf((1 << 20) + 1, 1))}), HasSubstr("1048576 on a side"));
  const std::string large = GifFrame(0, 1, 8192, 8192);
  EXPECT_THAT(RunOp("DecodeGif", {Text(GifOf(large + large + large))}),
              HasSubstr("8192 by 8192 pixels in 3 frames, but the limit"));
}

TEST(ImageFileOpsTest, FramesAndScansAreLimited) {
  std::string frames;
  for (int i = 0; i <= 10'000; ++i) frames += GifFrame(0, 1);
  EXPECT_THAT(RunOp("DecodeGif", {Text(GifOf(frames))}), HasSubstr("at most 10000 frames"));

  std::string jpeg = FileFrom("EncodeJpeg", {GradientImage()}, {{"progressive", true}});
  jpeg.resize(jpeg.size() - 2);
  const std::string last_scan = jpeg.substr(jpeg.rfind("\xff\xda"));
  for (int i = 0; i < 500; ++i) jpeg += last_scan;
  EXPECT_THAT(RunOp("DecodeJpeg", {Text(jpeg + "\xff\xd9")}), HasSubstr("at most 500 scans"));
}

TEST(AudioOpsTest, WavIsCutOrFilledToTheWantedShape) {
  const Tensor sound = Floats({2, 2}, {0.5, -1, 0.25, 0});
  std::string file = FileFrom("EncodeWav", {sound, Tensor::Scalar(8000)});
  EXPECT_EQ(RunOp("DecodeWav", {Text(file)}), Show(sound) + "; " + Show(Tensor::Scalar(8000)));
  EXPECT_EQ(Show(OutputsOf("DecodeWav", {Text(file)},
                           {{"desired_channels", 3}, {"desired_samples", 3}})[0]),
            Show(Floats({3, 3}, {0.5, -1, -1, 0.25, 0, 0, 0, 0, 0})));
  for (size_t cut = 0; cut < file.size(); ++cut) {
    EXPECT_THAT(RunOp("DecodeWav", {Text(file.substr(0, cut))}), HasSubstr("WAV file"));
  }
  file[34] = 24;
  EXPECT_THAT(RunOp("DecodeWav", {Text(file)}), HasSubstr("with 24 bits a sample"));
}

TEST(AudioOpsTest, SpectrogramOfAConstantIsThatOfTheWindow) {
  const Tensor ones = Floats({6, 1}, {1, 1, 1, 1, 1, 1});
  EXPECT_THAT(OutputsOf("AudioSpectrogram", {ones}, {{"window_size", 4}, {"stride", 2}})[0],
              HasFloats({1, 2, 3}, {2, 1, 0, 2, 1, 0}));
  EXPECT_THAT(RunOp("AudioSpectrogram", {ones}, {{"window_size", 4}, {"stride", 0}}),
              HasSubstr("not 4 and 0"));
}

TEST(AudioOpsTest, MfccOfSilenceIsItsFloor) {
  const Tensor silence = Floats({1, 1, 5}, {0, 0, 0, 0, 0});
  const auto counts = [](int channels) {
    return std::map<std::string, AttrValue>{{"filterbank_channel_count", channels},
                                            {"dct_coefficient_count", 2}};
  };
  EXPECT_THAT(OutputsOf("Mfcc", {silence, Tensor::Scalar(8000)}, counts(2))[0],
              HasFloats({1, 1, 2}, {2 * std::log(1e-12F), 0}));
  EXPECT_THAT(RunOp("Mfcc", {silence, Tensor::Scalar(4000)}),
              HasSubstr("half the sample_rate of 4000"));
  EXPECT_THAT(RunOp("Mfcc", {silence, Tensor::Scalar(8000)}, counts(4097)), HasSubstr("1 to 4096"));
}

TEST(ColorOpsTest, HueAndSaturationMoveAroundTheWheel) {
  const Tensor colors = Floats({1, 2, 3}, {1, 0, 0, 0.25, 0.5, 0.5});
  const Tensor hsv = OutputsOf("RGBToHSV", {colors})[0];
  EXPECT_THAT(hsv, HasFloats({1, 2, 3}, {0, 1, 1, 0.5, 0.5, 0.5}));
  EXPECT_EQ(RunOp("HSVToRGB", {hsv}), Show(colors));
  EXPECT_THAT(OutputsOf("AdjustHue", {colors, Float(-0.5)})[0],
              HasFloats({1, 2, 3}, {0, 1, 1, 0.5, 0.25, 0.25}));
  EXPECT_THAT(OutputsOf("AdjustSaturation", {colors, Float(0.5)})[0],
              HasFloats({1, 2, 3}, {1, 0.5, 0.5, 0.375, 0.5, 0.5}));
  EXPECT_EQ(RunOp("AdjustContrastv2", {Floats({1, 2, 1}, {1, 3}), Float(2)}),
            Show(Floats({1, 2, 1}, {0, 4})));
  EXPECT_THAT(RunOp("RGBToHSV", {Floats({3}, {0, NAN, 1})}), HasSubstr("nan nan nan"));
  EXPECT_THAT(RunOp("RGBToHSV", {Floats({2}, {0, 1})}), HasSubstr("3 channels, not shape [2]"));
}

TEST(ProjectiveOpTest, EachModeFillsWhatAShiftUncovers) {
  const auto shifted = [](float by, const char* interpolation, const char* mode) {
    return OutputsOf("ImageProjectiveTransformV3",
                     {Floats({1, 1, 4, 1}, {1, 2, 3, 4}), Floats({1, 8}, {1, 0, by, 0, 1, 0, 0, 0}),
                      Ints({2}, {1, 4}), Float(9)},
                     {{"interpolation", interpolation}, {"fill_mode", mode}})[0];
  };
  EXPECT_THAT(shifted(-2, "NEAREST", "CONSTANT"), HasFloats({1, 1, 4, 1}, {9, 9, 1, 2}));
  EXPECT_THAT(shifted(-2, "NEAREST", "NEAREST"), HasFloats({1, 1, 4, 1}, {1, 1, 1, 2}));
  EXPECT_THAT(shifted(-2, "NEAREST", "REFLECT"), HasFloats({1, 1, 4, 1}, {2, 1, 1, 2}));
  EXPECT_THAT(shifted(-2, "NEAREST", "WRAP"), HasFloats({1, 1, 4, 1}, {3, 4, 1, 2}));
  EXPECT_THAT(shifted(0.5, "BILINEAR", "CONSTANT"), HasFloats({1, 1, 4, 1}, {1.5, 2.5, 3.5, 6.5}));
  EXPECT_THAT(shifted(NAN, "NEAREST", "WRAP"), HasFloats({1, 1, 4, 1}, {9, 9, 9, 9}));
}

}  // namespace
}  // namespace graphtap
