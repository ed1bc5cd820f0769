#include "tests/cli/cli.h"

namespace nvc::test {
namespace {

using testing::HasSubstr;

class TrainCli : public Cli {
 protected:
  TrainCli() { succeeds("cp '" NVC_CONFIG_FOLDER "/tiny.json' .; mkdir data; cp in.y4m data"); }

  static std::string train(const std::string& arguments) {
    return "nvc-train --device cpu --threads 1 --batch 4 --crop 32 " + arguments;
  }
};

TEST_F(TrainCli, TrainsATinyModelThatCodesAClipAndResumes) {
  write("data/notes.txt", "no video");
  write("data/cut.y4m", read("in.y4m").substr(0, 3000));
  write("data/short.y4m", y4m_text(kClipLayout, 4));
  write("data/deep.y4m", y4m_text({21, 15, 10}, 1));
  const ShellResult result = run(train("data --config tiny.json --steps 10 -o a.nvm"));
  EXPECT_EQ(result.code, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("skipping data/notes.txt"));
  EXPECT_THAT(result.err, HasSubstr("using the start of data/cut.y4m"));
  EXPECT_THAT(result.err, HasSubstr("clips and photos: 3, frames: 14, held out: 1"));
  EXPECT_THAT(result.err, HasSubstr("held out at the end: cost"));
  succeeds(
      "nvc encode in.y4m -o a.nvc --model a.nvm --recon a.y4m; nvc decode a.nvc -o b.y4m --model a.nvm\n"
      "cmp a.y4m b.y4m; cp a.nvm data\n" +
      train("data --resume data/a.nvm --steps 3 -o data/a.nvm -y") +
      "; if cmp -s a.nvm data/a.nvm; then exit 1; fi");
}

TEST_F(TrainCli, TheBuiltInModelLearnsWithAllItsWeights) {
  write("data/in.y4m", y4m_text({32, 32}, 1));
  succeeds(train("data --steps 8 --seed 1 --learning-rate 0.01 -o a.nvm"));
  EXPECT_THAT(output_of("nvc model info a.nvm"),
              HasSubstr("\n0.0% of the decode is in 2:4 layers, and 0.0% of the weights"));
}

TEST_F(TrainCli, OneScheduleCanBeCutIntoSeveralRuns) {
  EXPECT_THAT(run(train("data --config tiny.json --steps 10 --pause-steps 4 -o a.nvm")).err,
              HasSubstr("goes on from 40%"));
  const std::string last = run("nvc-train data --device cpu --threads 1 --resume a.nvm -o a.nvm -y").err;
  EXPECT_THAT(last, HasSubstr("100%, step 10,"));
  EXPECT_THAT(last, testing::Not(HasSubstr("goes on from")));
}

TEST_F(TrainCli, HeldOutFilesAreLeftOutOfTraining) {
  write("data/other.y4m", y4m_text(kClipLayout, 3));
  EXPECT_THAT(run(train("data --held-out ./data/in.y4m --config tiny.json --steps 0 -o a.nvm")).err,
              HasSubstr("clips and photos: 1, frames: 3, held out: 1"));
}

TEST_F(TrainCli, AnInterruptionSavesTheModel) {
  const ShellResult result =
      run("set -m; mkfifo log; " + train("data --config tiny.json -o a.nvm 2>log &\n") +
          "exec 3<log; while read -r line <&3 && [[ $line != *'at the start'* ]]; do :; done\n"
          "kill -INT $!; cat <&3; wait $!");
  EXPECT_EQ(result.code, 130) << result.err;
  EXPECT_THAT(result.out, HasSubstr("wrote a.nvm"));
  succeeds("nvc encode in.y4m -o a.nvc --model a.nvm");
}

TEST_F(TrainCli, RefusesBadRequestsAndWritesNothing) {
  succeeds(R"(mkdir empty; sed 's/"fine": 32/"fine": 40/' tiny.json >odd.json; echo older >old.nvm)");
  const std::set<std::string> before = names();
  fails(train("data"), 2, "-o");
  fails(train("data -o a.nvm --minutes soon"), 2, "--minutes");
  fails("nvc-train data -o a.nvm --crop 40", 2, "multiple of 16");
  fails(train("absent -o a.nvm --config tiny.json"), 1, "absent: No such file");
  fails(train("empty -o a.nvm --config tiny.json"), 1, "no video or photo");
  fails(train("data -o old.nvm --config tiny.json"), 1, "old.nvm");
  fails(train("in.y4m -o in.y4m -y --config tiny.json"), 1, "is the input");
  fails(train("data -o in.y4m -y --held-out in.y4m --config tiny.json"), 1, "is the input");
  fails(train("data -o tiny.json -y --config tiny.json"), 1, "is the input");
  fails(train("data -o a.nvm --resume in.y4m"), 1, "not an nvc model");
  fails(train("data -o a.nvm --config in.y4m"), 1, "not JSON");
  fails(train("data -o a.nvm --config odd.json"), 1, "\"fine\" must be a multiple of 32");
  EXPECT_EQ(names(), before);
  EXPECT_EQ(read("old.nvm"), "older\n");
}

}  // namespace
}  // namespace nvc::test
