package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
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

// promptDelay tells a command that waits for a person from one that has failed,
// whose words belong in the error alone.
const promptDelay = time.Second

// A promptWriter takes a command's stderr, and shows it on the terminal if the
// command is still running a moment later. Nothing is masked, so it never goes to a log.
type promptWriter struct {
	mu      sync.Mutex
	pending []byte
	timer   *time.Timer // nil while nothing is pending
}

func (w *promptWriter) Write(text []byte) (int, error) {
	const maxPending = 64 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) < maxPending {
		w.pending = append(w.pending, text...)
	}
	if w.timer == nil {
		w.timer = time.AfterFunc(promptDelay, w.show)
	}
	return len(text), nil
}

func (w *promptWriter) show() {
	text := w.reset()
	if keyboard, screen, err := openTerminal(); err == nil {
		_, _ = screen.Write(text) // there is nobody else to tell
		_, _ = keyboard.Close(), screen.Close()
	}
}

// reset drops what is pending, and returns it.
func (w *promptWriter) reset() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	text := w.pending
	w.pending, w.timer = nil, nil
	return text
}
