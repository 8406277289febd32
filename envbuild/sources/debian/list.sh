#!/bin/bash
dpkg-query --show --showformat='${Package}\t${Version}\t${db:Status-Status}\n' | sed -n 's/\tinstalled$//p'
