package services

import (
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/services/config"
)

func NewLogger(cfg *config.Config, log Log) *zap.SugaredLogger {
	return newLogger(newSecrets(cfg), log)
}
