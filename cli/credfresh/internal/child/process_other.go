//go:build unix && !linux && !darwin

package child

// With no list of processes, a stop goes to the program alone.

const canPause = false

func processes() []*process { return nil }

func (p *process) environment() []byte           { return nil }
func (p *process) executable() string            { return p.name }
func (p *process) readsOutputOf([]*process) bool { return true }
