package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
)

// openTerminal opens the person's terminal, wherever the standard streams lead.
func openTerminal() (keyboard, screen *os.File, err error) {
	in, out := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		in, out = "CONIN$", "CONOUT$"
	}
	if keyboard, err = os.Open(in); err != nil {
		return nil, nil, err
	}
	if screen, err = os.OpenFile(out, os.O_WRONLY, 0); err != nil {
		return nil, nil, errors.Join(err, keyboard.Close())
	}
	return keyboard, screen, nil
}

func hasTerminal() bool {
	keyboard, screen, err := openTerminal()
	return err == nil && errors.Join(keyboard.Close(), screen.Close()) == nil
}

// ask shows a prompt on the terminal and returns the line that is typed. A
// terminal gives one line at a time, so later ones are left for the program.
func ask(ctx context.Context, prompt string) (string, error) {
	keyboard, screen, err := openTerminal()
	if err != nil {
		return "", err
	}
	defer screen.Close()
	fmt.Fprint(screen, prompt)

	typed := make(chan string, 1)
	go func() {
		defer keyboard.Close()
		line, _ := bufio.NewReader(keyboard).ReadString('\n') // Ctrl-D is an empty answer
		typed <- line
	}()
	select {
	case line := <-typed:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
