// Train or evaluate LeNet-5 with MindSpore Lite, on the part of the Model API that 1.3 and 2.0 share.
//
//   train_lenet evaluate MODEL.ms IMAGES LABELS        prints "prediction CLASS" for each image
//   train_lenet train MODEL.ms IMAGES LABELS STEPS     prints "loss VALUE" for each step
//
// IMAGES and LABELS are unpacked files in MNIST's IDX format. The model takes a batch of 32x32 images
// with one channel and, if it was converted for training, their labels as int32.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "include/api/context.h"
#include "include/api/model.h"
#include "include/api/serialization.h"

namespace {

namespace ms = mindspore;

constexpr size_t kSide = 28;
constexpr size_t kBorder = 2;
constexpr size_t kPaddedSide = kSide + 2 * kBorder;
constexpr size_t kClasses = 10;
constexpr char kLossName[] = "_loss_fn";  // What nn.WithLossCell calls its loss.
constexpr int kUsageStatus = 2;

using Bytes = std::vector<uint8_t>;

Bytes ReadFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return Bytes(std::istreambuf_iterator<char>(file), {});
}

// Returns the items of an IDX file of bytes, without its header.
Bytes ReadIdx(const std::string &path, uint8_t dimensions, size_t item_size) {
  const Bytes file = ReadFile(path);
  const Bytes magic = {0, 0, 8, dimensions};
  const size_t header = 4 + 4 * size_t{dimensions};
  if (file.size() < header || !std::equal(magic.begin(), magic.end(), file.begin())) {
    throw std::runtime_error(path + " is not an unpacked IDX file of the expected kind");
  }
  size_t count = 0;
  for (size_t i = 4; i < 8; ++i) count = count << 8 | file[i];
  if (count == 0 || file.size() - header != count * item_size) {
    throw std::runtime_error(path + " is empty, or not as long as its header says");
  }
  return Bytes(file.begin() + header, file.end());
}

struct DataSet {
  DataSet(const std::string &images_path, const std::string &labels_path)
      : pixels(ReadIdx(images_path, 3, kSide * kSide)), labels(ReadIdx(labels_path, 1, 1)) {
    if (pixels.size() != size() * kSide * kSide) {
      throw std::runtime_error("the numbers of images and of labels differ");
    }
    if (*std::max_element(labels.begin(), labels.end()) >= kClasses) {
      throw std::runtime_error(labels_path + " has a label above 9");
    }
  }

  size_t size() const { return labels.size(); }

  // The same border and scale as mnist.as_input, with which the model was trained.
  void WriteImage(size_t index, float *out) const {
    std::fill_n(out, kPaddedSide * kPaddedSide, -1.0f);
    const uint8_t *pixel = &pixels[index * kSide * kSide];
    for (size_t row = kBorder; row < kBorder + kSide; ++row) {
      for (size_t column = kBorder; column < kBorder + kSide; ++column) {
        out[row * kPaddedSide + column] = *pixel++ / 127.5f - 1.0f;
      }
    }
  }

  Bytes pixels;
  Bytes labels;
};

void Require(const ms::Status &status, const std::string &action) {
  if (!status.IsOk()) throw std::runtime_error("MindSpore Lite could not " + action);
}

class Network {
 public:
  Network(const std::string &path, bool train) : file_(ReadFile(path)) {
    // From memory, because 1.3 and 2.0 name a .ms file's type differently when they load a path.
    Require(ms::Serialization::Load(file_.data(), file_.size(), ms::kMindIR, &graph_), "load " + path);
    auto context = std::make_shared<ms::Context>();
    context->SetThreadNum(1);
    context->MutableDeviceInfo().push_back(std::make_shared<ms::CPUDeviceInfo>());
    const auto config = train ? std::make_shared<ms::TrainCfg>() : nullptr;
    Require(model_.Build(ms::GraphCell(graph_), context, config), "build " + path);

    inputs_ = model_.GetInputs();
    for (auto &input : inputs_) {
      if (input.DataType() == ms::DataType::kNumberTypeFloat32) images_ = &input;
      if (input.DataType() == ms::DataType::kNumberTypeInt32) labels_ = &input;
    }
    if (images_ != nullptr) batch_ = images_->DataSize() / (sizeof(float) * kPaddedSide * kPaddedSide);
    if (batch_ == 0 || (labels_ != nullptr && labels_->DataSize() != batch_ * sizeof(int32_t))) {
      throw std::runtime_error(path + " does not take a batch of 32x32 images");
    }
    // Before the mode is set, after which 1.3 can no longer list them.
    outputs_ = model_.GetOutputs();
    // Build reports success with no training runtime. Only this call shows that there is none.
    if (train) Require(model_.SetTrainMode(true), "start training: is libmindspore-lite-train linked?");
    if (train != (labels_ != nullptr)) {
      throw std::runtime_error("convert " + path + " with --trainModel=" + (train ? "true" : "false"));
    }
  }

  size_t batch() const { return batch_; }

  // Returns kClasses scores for each image of the batch that starts at `first`.
  const float *Score(const DataSet &data, size_t first) {
    Fill(data, first);
    Require(model_.Predict(inputs_, &outputs_), "run the model");
    return Output("", batch_ * kClasses);
  }

  // Learns from the batch that starts at `first`, and returns its loss.
  float Step(const DataSet &data, size_t first) {
    Fill(data, first);
    // In training mode, 1.3's Predict runs the step and then fails to list the outputs, with the status
    // of any other error. So the sign that the step ran is that it wrote the loss.
    *Output(kLossName, 1) = NAN;
    std::vector<ms::MSTensor> unused;
    const ms::Status status = model_.Predict(inputs_, &unused);
    const float loss = *Output(kLossName, 1);
    if (std::isnan(loss)) Require(status, "run a training step to a finite loss");
    return loss;
  }

 private:
  // Wraps round at the end of the data, since the model's batch size is fixed.
  void Fill(const DataSet &data, size_t first) {
    for (size_t slot = 0; slot < batch_; ++slot) {
      const size_t index = (first + slot) % data.size();
      data.WriteImage(index, static_cast<float *>(images_->MutableData()) + slot * kPaddedSide * kPaddedSide);
      if (labels_ != nullptr) static_cast<int32_t *>(labels_->MutableData())[slot] = data.labels[index];
    }
  }

  float *Output(const std::string &part_of_name, size_t length) {
    for (auto &output : outputs_) {
      if (output.Name().find(part_of_name) != std::string::npos &&
          output.DataType() == ms::DataType::kNumberTypeFloat32 && output.DataSize() == length * sizeof(float)) {
        return static_cast<float *>(output.MutableData());
      }
    }
    throw std::runtime_error("the model has no output of " + std::to_string(length) + " values");
  }

  Bytes file_;
  ms::Graph graph_;
  ms::Model model_;
  std::vector<ms::MSTensor> inputs_;
  std::vector<ms::MSTensor> outputs_;
  ms::MSTensor *images_ = nullptr;
  ms::MSTensor *labels_ = nullptr;
  size_t batch_ = 0;
};

void Evaluate(Network &network, const DataSet &data) {
  size_t correct = 0;
  for (size_t first = 0; first < data.size(); first += network.batch()) {
    const float *scores = network.Score(data, first);
    for (size_t slot = 0; slot < network.batch() && first + slot < data.size(); ++slot) {
      const float *row = &scores[slot * kClasses];
      const int predicted = static_cast<int>(std::max_element(row, row + kClasses) - row);
      correct += predicted == data.labels[first + slot];
      std::printf("prediction %d\n", predicted);
    }
  }
  std::printf("accuracy %.4f\n", static_cast<double>(correct) / data.size());
}

void Train(Network &network, const DataSet &data, size_t steps) {
  for (size_t step = 0; step < steps; ++step) {
    std::printf("loss %.6f\n", network.Step(data, step * network.batch()));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char **argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const bool train = args.size() == 5 && args[0] == "train";
  const long steps = train ? std::strtol(args[4].c_str(), nullptr, 10) : 0;
  if (train ? steps <= 0 : args.size() != 4 || args[0] != "evaluate") {
    std::fputs("usage: train_lenet evaluate MODEL IMAGES LABELS | train MODEL IMAGES LABELS STEPS\n", stderr);
    return kUsageStatus;
  }
  try {
    const DataSet data(args[2], args[3]);
    Network network(args[1], train);
    if (train) {
      Train(network, data, steps);
    } else {
      Evaluate(network, data);
    }
  } catch (const std::exception &error) {
    std::fprintf(stderr, "train_lenet: %s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
