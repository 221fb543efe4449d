package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/toolgate/toolgate/agent/model/modeltest"
	"github.com/toolgate/toolgate/tool"
)

const agentReads = 50

// agentRuns is what several runs of an agent cost.
type agentRuns struct {
	first, total []time.Duration
	memory       []float64
	sent         []int
}

// measure has a scripted model ask for the files one by one, and checks that it was shown each.
func (r *agentRuns) measure(cmd *exec.Cmd, files []string) {
	var peak float64
	var read int
	model := modeltest.Start(func(request *modeltest.Request) modeltest.Reply {
		if strings.Contains(request.Last(), fmt.Sprintf("content of file %d.", read)) {
			read++
		}
		if turn := request.Turn(); turn < len(files) && len(request.Tools) > 0 {
			return modeltest.Use("Read", string(tool.JSON(object{"file_path": files[turn]})))
		}
		peak = memoryMB(cmd.Process.Pid, "VmHWM")
		return modeltest.Say("Done.")
	})
	defer model.Close()
	cmd.Env = append(cmd.Env, model.Env()...)
	start := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil || read != len(files) {
		panic(fmt.Sprintf("%s read %d files: %v\n%s\n%v", cmd, read, err, output, model.Faults()))
	}
	r.total = append(r.total, time.Since(start))
	sent := 0
	for _, request := range model.Requests() {
		sent += len(request.Body)
	}
	r.first = append(r.first, model.Requests()[0].Time.Sub(start))
	r.memory = append(r.memory, peak)
	r.sent = append(r.sent, sent)
}

func benchAgent(b *suite) error {
	const rounds, prompt = 5, "Read the files."
	s := b.newFixture()
	files := make([]string, agentReads)
	for i := range files {
		files[i] = s.write(fmt.Sprintf("notes/%d.txt", i), fmt.Sprintf("This is the content of file %d.\n", i))
	}
	var ours, theirs agentRuns
	for range rounds {
		ours.measure(s.command(b.toolgate, "agent", "--model", "anthropic/claude-sonnet-4-5", "-p", prompt), files)
		if onPath("claude") {
			theirs.measure(s.command("claude", "--model", "claude-sonnet-4-5", "-p", prompt), files)
		}
	}
	printHeader(fmt.Sprintf("%d Reads, median of %d", agentReads, rounds), "First request", "Whole run", "Peak memory", "Bytes sent")
	row := func(name string, r agentRuns) {
		printRow(name, ms(median(r.first)), ms(median(r.total)), mb(median(r.memory)), fmt.Sprint(median(r.sent)))
	}
	row("`toolgate agent -p`", ours)
	if theirs.total != nil {
		row("`claude -p`", theirs)
		printRow("Ratio", ratio(median(theirs.first), median(ours.first)), ratio(median(theirs.total), median(ours.total)),
			ratio(median(theirs.memory), median(ours.memory)), ratio(median(theirs.sent), median(ours.sent)))
	}
	return nil
}
