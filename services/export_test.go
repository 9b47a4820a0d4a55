package services

var NewLogger = newLogger
