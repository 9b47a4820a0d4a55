package services

import (
	"io"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/submitqueue/submitqueue/services/config"
)

// Log says where and how to log. The zero value logs nothing.
type Log struct {
	Output io.Writer
	Level  zapcore.Level
	JSON   bool
}

// newLogger returns a logger that hides the secrets, whoever tries to log them.
func newLogger(hidden *secrets, log Log) *zap.SugaredLogger {
	if log.Output == nil {
		return zap.NewNop().Sugar()
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if !log.JSON {
		format.ConsoleSeparator, format.EncodeLevel = " ", zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(format)
	}
	output := zapcore.Lock(zapcore.AddSync(redacting{log.Output, hidden}))
	return zap.New(zapcore.NewCore(encoder, output, log.Level)).Sugar()
}

// redacting relies on zap to write each entry whole.
type redacting struct {
	output io.Writer
	hidden *secrets
}

func (r redacting) Write(entry []byte) (int, error) {
	_, err := io.WriteString(r.output, r.hidden.redact(string(entry)))
	return len(entry), err
}

// secrets are those of every config that a server has read. Work that began before a reload
// still has the old ones.
type secrets struct {
	mu       sync.Mutex
	values   []string
	replacer *strings.Replacer
}

func newSecrets(cfg *config.Config) *secrets {
	s := &secrets{}
	s.add(cfg)
	return s
}

func (s *secrets) add(cfg *config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = slices.Compact(slices.Sorted(slices.Values(append(cfg.Secrets(), s.values...))))
	s.replacer = config.Redactor(s.values)
}

func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replacer.Replace(text)
}
