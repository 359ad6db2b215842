"""Coze Studio's canvas as an editor: conversion to and from the graph format, and the use cases of its page."""
