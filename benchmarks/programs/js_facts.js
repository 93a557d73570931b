// Prints, as JSON, what a script's source says about its functions and calls: node js_facts.js TYPESCRIPT SCRIPT
'use strict';
const ts = require(process.argv[2]);
const file = ts.createSourceFile('script.js', require('fs').readFileSync(process.argv[3], 'utf8'), ts.ScriptTarget.Latest);
const lineOf = (position) => file.getLineAndCharacterOfPosition(position).line + 1;

const functions = [];
const declared = new Set();
const variables = new Set();
const calls = {};

function visit(node) {
  if (ts.isFunctionLike(node) || ts.isClassLike(node)) {
    const isPlain = ts.isFunctionDeclaration(node) && !node.asteriskToken;
    const name = ts.isFunctionDeclaration(node) ? node.name.text : null;
    functions.push({ first: lineOf(node.getStart(file)), last: lineOf(node.end), name, isPlain });
    if (name) declared.add(name);
  }
  if ((ts.isVariableDeclaration(node) || ts.isParameter(node) || ts.isBindingElement(node)) && node.name.text)
    variables.add(node.name.text);
  if (ts.isCallExpression(node) || ts.isNewExpression(node)) {
    const callee = node.expression;
    for (const line of new Set([lineOf(node.getStart(file)), lineOf(callee.end)]))
      (calls[line] ??= []).push(ts.isIdentifier(callee) ? callee.text : null);
  }
  ts.forEachChild(node, visit);
}
visit(file);

// A line that calls a method or a variable may reach any function.
const isFixed = (name) => declared.has(name) && !variables.has(name);
for (const line in calls) if (!calls[line].every(isFixed)) calls[line] = null;
console.log(JSON.stringify({ functions, calls }));
