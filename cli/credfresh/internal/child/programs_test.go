//go:build unix

package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
)

// save is like Terraform: at an interrupt it takes a while to save, with output,
// and fails. It says how many interrupts came. Loudly is more than a pipe holds.
func save(how string) {
	interrupts := make(chan os.Signal, 8)
	signal.Notify(interrupts, os.Interrupt)
	report := os.Stdout
	if how == "loudly" {
		report = os.Stderr
	}
	fmt.Fprintln(report, "ready")
	<-interrupts
	time.Sleep(700 * time.Millisecond)
	if how == "loudly" {
		fmt.Println(strings.Repeat("x", 1<<20))
	}
	fmt.Fprintln(report, "saved after", 1+len(interrupts), "interrupts")
	time.Sleep(200 * time.Millisecond)
	os.Exit(1)
}

// forward is like terragrunt: it passes an interrupt on after a delay.
func forward(args []string) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout = struct{ *os.File }{os.Stdout} // through a pipe
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	go func() {
		sig := <-interrupts
		time.Sleep(100 * time.Millisecond)
		_ = cmd.Process.Signal(sig)
	}()
	_ = cmd.Wait()
	os.Exit(1)
}

// runAndContinue is like a Python script: it reads a program's output, and goes on whatever the exit code.
func runAndContinue(args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if args[len(args)-1] == "loudly" {
		cmd.Stdout = io.Discard // through a pipe
	}
	_ = cmd.Run()
	fmt.Println("second step")
}

// wrapLate catches signals, and runs args once it has one or has read a line.
func wrapLate(args []string) {
	signals, line := child.CatchSignals(), make(chan bool, 1)
	go func() { line <- bufio.NewScanner(os.Stdin).Scan() }()
	fmt.Println("ready")
	select {
	case sig := <-signals:
		signals <- sig
	case <-line:
	}
	result, err := child.Run(child.Spec{Args: args, Signals: signals})
	if err != nil {
		panic(err)
	}
	fmt.Println("code", result.Code)
}

// prompt is like PowerShell: it runs each line with no job control, reads the output itself, and outlives an interrupt.
func prompt() {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != "exit"; fmt.Println("prompt") {
		args := strings.Fields(lines.Text())
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = io.Discard, os.Stdout
		_ = cmd.Run()
	}
}
