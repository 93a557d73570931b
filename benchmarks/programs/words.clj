(ns words
  "Lazy sequences, persistent maps, multimethods and the compiler, over and over."
  (:require [clojure.string :as string] [clojure.walk :as walk])
  (:gen-class))

(defmulti weigh class)
(defmethod weigh String [word] (count word))
(defmethod weigh :default [number] (* 2 number))

(defn words [seed]
  (map #(Long/toString (mod (* % seed 7919) 50021) 36) (range 5000)))

(defn round [seed]
  (let [counts (->> (words seed) (string/join " ") (re-seq #"\w+") frequencies)
        groups (group-by (comp first key) (sort-by val counts))]
    (walk/postwalk #(if (or (string? %) (number? %)) (weigh %) %) groups)
    (read-string (pr-str groups))
    (eval `(reduce + (for [x# (range ~seed 10)] (* x# x#))))))

(defn -main []
  (println "ready")
  (doseq [seed (range)] (round (inc seed))))
