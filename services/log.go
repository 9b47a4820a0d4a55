package services

import (
	"io"
	"strings"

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

// newLogger returns a logger that hides cfg's secrets, whoever tries to log them.
func newLogger(cfg *config.Config, log Log) *zap.SugaredLogger {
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
	output := zapcore.Lock(zapcore.AddSync(redacting{log.Output, cfg.Redactor()}))
	return zap.New(zapcore.NewCore(encoder, output, log.Level)).Sugar()
}

// redacting relies on zap to write each entry whole.
type redacting struct {
	output  io.Writer
	secrets *strings.Replacer
}

func (r redacting) Write(entry []byte) (int, error) {
	_, err := io.WriteString(r.output, r.secrets.Replace(string(entry)))
	return len(entry), err
}
